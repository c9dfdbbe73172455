"""Who can sign in, with which role and in which groups."""
