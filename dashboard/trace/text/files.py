import json


class NotText(ValueError):
    """Its message names the line, and what to do."""


def text_of_file(content: bytes, errors: str = "strict") -> str:
    """Takes the encodings that JSON and YAML allow."""
    try:
        return content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise NotText(f"Line {line}: This is not {error.encoding.upper()} text. Save the file as UTF-8.") from None
