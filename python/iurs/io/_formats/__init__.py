"""One module a format, with ``recognises``, ``read`` or ``read_json``, and perhaps ``write``."""
