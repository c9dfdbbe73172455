from hypothesis import HealthCheck, settings

# Seeded, and free of timing, so that a run fails only for a reason that the next run shows again.
settings.register_profile(
    "threadboard", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("threadboard")
