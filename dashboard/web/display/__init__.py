"""Turns stored records into what a template shows. All agent text becomes HTML here, or by autoescaping."""
