"""Where an admin resumes the allow rules and tokens that a restore, or a change of workspace, suspended."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from dashboard.actions import restores
from dashboard.actions.permissions import Permission, require
from dashboard.store.models import PendingReview, ReviewCause
from dashboard.trace.fields import Json
from dashboard.web.common.request import PageRequest
from dashboard.web.rules.forms import ReviewForm


@require_http_methods(["GET", "HEAD", "POST"])
def review(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.REVIEW)
    form = ReviewForm(request.POST if request.method == "POST" else None)

    def finish(data: Json) -> None:
        ticked = {name: data[name] for name in ("turn_off", "revoke", "disable")}
        restores.finish_review(request.actor, data["version"], **ticked)

    if form.submit(request, finish):
        return redirect("review")
    context = {
        "form": form,
        "version": restores.review_version(),
        "is_restore": PendingReview.objects.filter(cause=ReviewCause.RESTORE).exists(),
    }
    return render(request, "rules/review.html", context, status=form.status)
