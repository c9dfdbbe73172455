"""The people whose approval counts."""

from collections import defaultdict

from django.db.models.functions import Lower

from dashboard.store.models import Role, User

ANY_GROUP = ""


def approvers_by_group() -> defaultdict[str, dict[int, str]]:
    """The keys and names of each group's active approvers and admins. `ANY_GROUP` has them all."""
    people = User.objects.filter(is_active=True, role__in=(Role.APPROVER, Role.ADMIN)).order_by(Lower("username"))
    found: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for pk, name, group in people.values_list("pk", "username", "approval_groups__name"):
        found[ANY_GROUP][pk] = found[group or ANY_GROUP][pk] = name
    return found
