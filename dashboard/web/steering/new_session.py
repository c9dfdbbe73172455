"""The New session page. Its one HTML form starts a session or creates an environment, by the button pressed."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.actions import revealing
from dashboard.actions.permissions import Permission, may, require
from dashboard.actions.remote import agents, starting, writes
from dashboard.store.models import Session
from dashboard.trace.fields import Json, label
from dashboard.trace.steering import why_no_starting_budget
from dashboard.upstream.errors import ApiError
from dashboard.web.common.forms import ActionForm
from dashboard.web.common.request import PageRequest
from dashboard.web.steering import composer, run_again
from dashboard.web.steering.forms import EnvironmentForm, SessionForm


@require_http_methods(["GET", "HEAD", "POST"])
def start_session(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.STEER)
    initial = {"agent": request.GET.get("agent")}
    if earlier_id := request.GET.get("rerun_of"):
        earlier = get_object_or_404(Session, pk=label(earlier_id))
        initial = run_again.initial(earlier)
        if not request.POST:
            revealing.record_prefilled(request.actor, earlier.pk, initial["message"] or "")
    form = SessionForm(request.POST or None, initial=initial)

    def start(data: Json) -> str:
        try:
            return starting.start_session(
                request.actor,
                data["agent"],
                data["environment"],
                title=data["title"],
                message=data["message"],
                budget_cents=data["budget"],
                rerun_of=data["rerun_of"],
                key=data["key"],
            )
        except starting.StartedWithoutMessage as failure:
            composer.keep_unsent(request, failure.session_id, data["message"], str(failure))
            return failure.session_id

    if form.submit(request, start):
        return redirect("session", form.outcome)
    return _page(request, form, EnvironmentForm(initial=request.POST.dict()), submitted=form)


@require_POST
def create_environment(request: PageRequest) -> HttpResponse:
    require(request.user, Permission.CREATE_ENVIRONMENTS)
    form, typed = EnvironmentForm(request.POST), request.POST.dict()

    def create(data: Json) -> str:
        name, key = data["environment_name"] or starting.DEFAULT_ENVIRONMENT, data["key"]
        return starting.create_environment(request.actor, name, form.chosen_network(), key=key).id

    if form.submit(request, create):
        return _page(request, SessionForm(initial=typed | {"environment": form.outcome}), EnvironmentForm(), form)
    return _page(request, SessionForm(initial=typed), form, submitted=form)


def _page(
    request: PageRequest, session: SessionForm, environment: EnvironmentForm, submitted: ActionForm
) -> HttpResponse:
    listed, environment_names, list_error = {}, {}, ""
    try:
        listed = {label(agent.get("id")): agent for agent in agents.list_agents()}
        environment_names = {each.id: each.name for each in starting.list_environments()}
    except ApiError as error:
        list_error = str(error)
    agent_names = {agent_id: label(agent.get("name")) for agent_id, agent in listed.items()}
    earlier_id = label(request.POST.get("rerun_of") or request.GET.get("rerun_of"))
    earlier = Session.objects.filter(pk=earlier_id).first() if earlier_id else None
    differences = []
    if earlier and not list_error:
        differences = list(run_again.differences(earlier, listed, environment_names))
    for field, names in (("agent", agent_names), ("environment", environment_names)):
        if differences and session.initial.get(field) not in names:
            session.initial.pop(field, None)
        session.offer(field, names, must_choose=bool(earlier))
    if reason := why_no_starting_budget(writes.dialect()):
        session.disable_budget(reason)
    context = {
        "form": submitted,
        "session_form": session,
        "environment_form": environment,
        "earlier": earlier,
        "differences": differences,
        "list_error": list_error,
        "lacks_agents": not (agent_names or list_error),
        "lacks_environments": not (environment_names or list_error),
        "can_create_agents": may(request.user, Permission.CREATE_AGENTS),
        "can_create_environments": may(request.user, Permission.CREATE_ENVIRONMENTS),
        "may_have_started": session.status == writes.UNCONFIRMED,
    }
    return render(request, "steering/new_session.html", context, status=submitted.status)
