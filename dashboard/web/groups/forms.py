from django import forms

from dashboard.web.common.forms import ActionForm


class MembersForm(ActionForm):
    """The action checks the names."""

    members = forms.Field(required=False, widget=forms.CheckboxSelectMultiple)
    seen = forms.Field(required=False, widget=forms.MultipleHiddenInput)


class NewGroupForm(MembersForm):
    name = forms.CharField(error_messages={"required": "Give the group a name."})
