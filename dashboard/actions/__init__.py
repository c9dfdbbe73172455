"""Every change that a person, a token or a rule can make. Each checks its permission and is audited."""
