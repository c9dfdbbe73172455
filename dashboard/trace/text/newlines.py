def crlf_to_lf(text: str) -> str:
    """Browsers send a form's line breaks as CRLF. Unlike Django's `normalize_newlines`, this keeps a lone CR."""
    return text.replace("\r\n", "\n")
