"""Where an admin resumes the allow rules and tokens that a restore, or a change of workspace, suspended."""

from django import forms
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from dashboard.actions import restores
from dashboard.actions.errors import ActionError
from dashboard.store.models import ApiToken, PendingReview, ReviewCause, Rule, User
from dashboard.web.common import roles

_CHOICE = {
    "required": False,
    "widget": forms.CheckboxSelectMultiple,
    "error_messages": {"invalid_choice": "Something that you ticked is already gone. Check the list again."},
}


class ReviewForm(forms.Form):
    version = forms.IntegerField(widget=forms.HiddenInput)
    turn_off = forms.ModelMultipleChoiceField(
        Rule.objects.filter(is_suspended=True, is_on=True).order_by("pk"), **_CHOICE
    )
    revoke = forms.ModelMultipleChoiceField(
        ApiToken.objects.filter(is_suspended=True).select_related("owner").order_by("owner__username", "pk"), **_CHOICE
    )
    disable = forms.ModelMultipleChoiceField(User.objects.filter(is_active=True).order_by(Lower("username")), **_CHOICE)


@require_http_methods(["GET", "HEAD", "POST"])
def review(request: HttpRequest) -> HttpResponse:
    actor = roles.admin(request, "Only admins can review suspended rules and tokens.")
    form = ReviewForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            restores.finish_review(actor, **form.cleaned_data)
        except ActionError as refusal:
            form.add_error(None, str(refusal))
        else:
            return redirect("review")
    context = {
        "form": form,
        "version": restores.review_version(),
        "is_restore": PendingReview.objects.filter(cause=ReviewCause.RESTORE).exists(),
    }
    return render(request, "rules/review.html", context, status=409 if form.errors else 200)


urlpatterns = [path("review/", review, name="review")]
