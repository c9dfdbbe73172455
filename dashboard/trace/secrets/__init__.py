"""Finds the credentials in what agents and tools write, by their known shapes."""

from dashboard.trace.secrets.finding import Secret, find_secrets
from dashboard.trace.secrets.replacing import mask, mask_of, replace_secrets, secrets_in

__all__ = ["Secret", "find_secrets", "mask", "mask_of", "replace_secrets", "secrets_in"]
