from typing import TYPE_CHECKING, Any

from django.db import models

from dashboard.trace.fields import storable

if TYPE_CHECKING:
    _TextField = models.TextField[Any, str]
else:
    _TextField = models.TextField


class StorableTextField(_TextField):
    """Writes NUL and lone surrogates, which databases refuse, as escapes: in saved values and in lookups alike."""

    def get_prep_value(self, value: Any) -> Any:
        text = super().get_prep_value(value)
        return text and storable(text)

    def deconstruct(self) -> Any:
        """The column is a plain text column, so migrations need not tell the two fields apart."""
        name, _path, args, kwargs = super().deconstruct()
        return name, "django.db.models.TextField", args, kwargs


# Django's pattern lookups skip `get_prep_value` unless `prepare_rhs` is set.
for _name in ("iexact", "contains", "icontains", "startswith", "istartswith", "endswith", "iendswith"):
    _lookup = models.TextField.get_lookups()[_name]
    StorableTextField.register_lookup(type(_lookup.__name__, (_lookup,), {"prepare_rhs": True}))
