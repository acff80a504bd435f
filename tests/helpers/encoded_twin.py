"""The tokeniser's rules for encoded data, as regular expressions over bytes of folded text."""

import math
import re

BASE64, BREAK, SIGNS = "[a-z0-9+/=_-]", r"[\s>]", r"[\s!-/:-@\[-`{-~]"
# No line is read to its end if that is more than so many bytes away.
REST_OF_LINE = r"[^\n]{{0,{}}}(?=\n|\Z)".format
ARMOUR = (
    r"-----begin (?=pgp )[a-z0-9 ]{0,48}-----"
    rf"(?:\r?\n[a-z]*(?=: )(?:{REST_OF_LINE(100)})?)*"
    r"|-----(?:begin|end) [a-z0-9 ]{0,48}-----"
)
LAST_LINE = f"(?:{BREAK}*+(?=[a-z]*+{{0}}){{0}}+)".format
WRAPPED = f"{BASE64}{{32,}}(?:(?:{BREAK}+{BASE64}{{32,}})+{LAST_LINE(BASE64)}{{0,2}})?"
HEX_WORDS = "|".join(
    f"{word}(?:{SIGNS}+{word}){{{math.ceil(32 / width) - 1},}}"
    for width in range(2, 19)
    for word in [f"(?<![a-z0-9])[0-9a-fx]{{{width}}}(?![a-z0-9])"]
)
OFFSET = "(?=[0-9][0-9a-fx]{3})"
MARGIN = rf"(?:{REST_OF_LINE(48)})?(?:\n{OFFSET}(?:{REST_OF_LINE(100)})?){{0,2}}"


def regex(pattern):
    return re.compile(pattern, re.ASCII)


def blanked(text, start, stop):
    return text[:start].ljust(stop) + text[stop:]


def is_data(block, judged):
    digits, letters = (len(re.findall(kind, judged)) for kind in ("[0-9]", "[a-z]"))
    return len(block) >= 80 and 64 * min(digits, letters) >= digits + letters > 0


def blank_base64(match):
    block, words = match[0], re.findall("[a-z0-9]+", match[0])
    if not is_data(block, block) or len("".join(words)) < 12 * len(words):
        return block
    name = re.match("(?:[a-z]{0,11}[+/=_-])*", block)[0] if len(block) <= 256 else ""
    return name.ljust(len(block))


def blank_dumps(text):
    blocks = []
    for match in regex(HEX_WORDS).finditer(text):
        if not blocks or match.start() - blocks[-1][-1].end() > 48:
            blocks.append([])
        blocks[-1].append(match)
    limits = [block[0].start() for block in blocks[1:]] + [len(text)]
    for block, limit in zip(blocks, limits, strict=False):
        start, stop = block[0].start(), block[-1].end()
        if not is_data(text[start:stop], "".join(match[0] for match in block)):
            continue
        if len(block) > 1:
            line = text.rfind("\n", 0, start) + 1
            start = line if start - line < 48 and regex(OFFSET).match(text, line) else start
            stop = regex(MARGIN).match(text, stop, limit).end()
        text = blanked(text, start, stop)
    return text


def blank_full_lines(text):
    place = 0
    while first := regex("[!-~]{60,}").search(text, place):
        more = regex(rf"(?:\s+[!-~]{{{len(first[0])}}}(?![!-~]))*")
        place = more.match(text, first.end()).end()
        block = text[first.start() : place]
        if len(block.split()) >= 4 and is_data(block, block):
            place = regex(f"{LAST_LINE('[!-~]')}?").match(text, place).end()
            text = blanked(text, first.start(), place)
    return text


def without_encoded(folded):
    text = re.sub(r"[^\S\0-\x7f]", " ", folded).encode("utf-8", "surrogatepass").decode("latin-1")
    if len(text) < 80:
        return folded
    text = regex(ARMOUR).sub(lambda match: " " * len(match[0]), text)
    text = blank_full_lines(blank_dumps(regex(WRAPPED).sub(blank_base64, text)))
    return text.encode("latin-1").decode("utf-8", "surrogatepass")
