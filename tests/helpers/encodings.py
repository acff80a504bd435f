"""Bytes as people paste them into texts."""

import base64
import binascii


def wrapped(text, width):
    return "\n".join(text[k : k + width] for k in range(0, len(text), width))


def in_base64(data):
    return base64.b64encode(data).decode()


def lines_of(data, width):
    return [(start, data[start : start + width]) for start in range(0, len(data), width)]


def shown(data):
    return "".join(chr(byte) if 32 <= byte < 127 else "." for byte in data)


def xxd(data):
    return "\n".join(
        f"{k:08x}: {own.hex(' ', -2):39}  {shown(own)}" for k, own in lines_of(data, 16)
    )


def hexdump(data):
    lines = (f"{k:08x}  {own.hex(' '):47}  |{shown(own)}|\n" for k, own in lines_of(data, 16))
    return f"{''.join(lines)}{len(data):08x}"


def pgp(data):
    return (
        f"-----BEGIN PGP SIGNATURE-----\nVersion: GnuPG v2\n\n{wrapped(in_base64(data), 64)}\n"
        f"={in_base64(data[:3])}\n-----END PGP SIGNATURE-----"
    )


def uuencoded(data):
    return b"".join(binascii.b2a_uu(own, backtick=True) for _, own in lines_of(data, 45)).decode()


ENCODINGS = {
    "base64": in_base64,
    "base64 for URLs": lambda data: base64.urlsafe_b64encode(data).decode(),
    "MIME": lambda data: wrapped(in_base64(data), 76).replace("\n", "\r\n"),
    "quoted MIME": lambda data: wrapped(in_base64(data), 76).replace("\n", "\n> "),
    "base32": lambda data: base64.b32encode(data).decode(),
    "base85": lambda data: wrapped(base64.b85encode(data).decode(), 65),
    "uuencode": uuencoded,
    "PGP": pgp,
    "PGP for Windows": lambda data: pgp(data).replace("\n", "\r\n"),
    "hex": bytes.hex,
    "wrapped hex": lambda data: wrapped(data.hex().upper(), 60),
    "hex bytes": lambda data: data.hex(":"),
    "C array": lambda data: ", ".join(f"0x{byte:02x}" for byte in data),
    "xxd": xxd,
    "hexdump": hexdump,
}
