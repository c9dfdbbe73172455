"""The event vocabulary and the state that follows from it. Pure: no Django, no I/O."""
