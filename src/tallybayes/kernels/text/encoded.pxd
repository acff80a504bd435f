# Find data that is written as text, such as attachments, keys and hex dumps, and blank it out.
#
# A few kilobytes of it hold nearly every triple of their alphabet, so one such text would make
# all others look like its class. Even a frame that is left would, so that goes too.
#
# The text is in `line` from its second byte to `size`, after a blank and before some zeros. `kinds`
# has the flags below for each byte.

from libc.stdint cimport uint8_t
from libc.string cimport memchr, memset

from ..common.vector cimport intp

cdef enum:
    DIGIT = 1
    LETTER = 2
    # Digits, a to f, and the x of 0x.
    HEX = 4
    # The rest of printable ASCII, and white space.
    SIGN = 8
    # Printable ASCII.
    VISIBLE = 16
    # The signs of base64 in both its alphabets.
    BASE64_SIGN = 32
    # What stands between wrapped lines, also in a quoted mail.
    BREAK = 64
    WHITE = 128
    IN_WORD = DIGIT | LETTER
    BASE64 = IN_WORD | BASE64_SIGN

cdef enum:
    BLANK = 32
    NEWLINE = 10
    # The bit that makes a letter lower case. Blanks, dashes and colons have it too.
    LOWER = 32
    # Shorter data may be a name, such as a SHA-256 hash, and has too few triples to do harm.
    SHORTEST_BLOCK = 80
    # No line of wrapped data is shorter, and no line of a dump has fewer digits.
    SHORTEST_LINE = 32
    # Words of base64 have 31 letters and digits on average, and those of paths and URLs about 6.
    LONG_WORD = 12
    # From one byte, to eight with 0x.
    NARROWEST_HEX = 2
    WIDEST_HEX = 18
    # A dump's column of characters, and the next line's offset.
    WIDEST_GAP = 48
    # No line of a dump or of a key's armour is longer.
    WIDEST_LINE = 100
    # Offsets have at least four digits.
    NARROWEST_OFFSET = 4
    # Data of up to this size may be the end of a file's name or of a URL.
    LONGEST_NAME = 256
    # Base85 and uuencode use the signs of code and URLs, so only their even margin tells them.
    FULL_LINE = 60
    FEWEST_FULL_LINES = 4
    # Data has at least one digit and one letter in so many, unlike DNA or a table of numbers.
    RAREST = 64

cdef struct Makeup:
    intp digits, letters, words


cdef inline intp end_of(
    const uint8_t* kinds, const uint8_t* line, intp place, uint8_t kind
) noexcept nogil:
    while kinds[line[place]] & kind:
        place += 1
    return place


cdef inline intp next_stretch(
    const uint8_t* kinds, const uint8_t* line, intp place, intp size, uint8_t kind, intp length
) noexcept nogil:
    """Where so many bytes of a kind next start, or `size`. From the back, to skip most bytes."""
    cdef intp k
    while place + length <= size:
        k = place + length
        while k > place and kinds[line[k - 1]] & kind:
            k -= 1
        if k == place:
            return place
        place = k
    return size


cdef inline intp end_of_line(const uint8_t* line, intp place, intp size, intp most) noexcept nogil:
    """Or `place`, if that is more than `most` bytes away."""
    cdef intp stop = place
    while stop < size and line[stop] != NEWLINE and stop - place <= most:
        stop += 1
    return stop if stop - place <= most else place


cdef inline intp after(const uint8_t* line, intp place, const char* prefix) noexcept nogil:
    """Where a prefix ends that stands at this place in either case, or else 0."""
    while prefix[0] and line[place] >= BLANK and line[place] | LOWER == prefix[0]:
        place, prefix = place + 1, prefix + 1
    return 0 if prefix[0] else place


cdef inline void add_makeup(
    const uint8_t* kinds, const uint8_t* line, intp start, intp stop, Makeup* found
) noexcept nogil:
    cdef intp k
    for k in range(start, stop):
        found.digits += (kinds[line[k]] & DIGIT) != 0
        found.letters += (kinds[line[k]] & LETTER) != 0
        found.words += ((kinds[line[k]] & IN_WORD) != 0) & ((kinds[line[k - 1]] & IN_WORD) == 0)


cdef inline bint is_data(intp n_bytes, Makeup found) noexcept nogil:
    cdef intp fewer = min(found.digits, found.letters)
    return n_bytes >= SHORTEST_BLOCK and RAREST * fewer >= found.digits + found.letters > 0


cdef inline intp after_headers(
    const uint8_t* kinds, const uint8_t* line, intp stop, intp size
) noexcept nogil:
    """Go past the lines such as "Version: 2" that follow at once."""
    cdef intp end, start = stop + (line[stop] == ord("\r"))
    while line[start] == NEWLINE:
        end = end_of(kinds, line, start + 1, LETTER)
        if not after(line, end, ": "):
            break
        stop = start = end_of_line(line, end, size, WIDEST_LINE)
    return stop


cdef inline void blank_armour(const uint8_t* kinds, uint8_t* line, intp size) noexcept nogil:
    """The lines around a key, a signature or a certificate."""
    cdef const uint8_t* dash = <const uint8_t*>memchr(line, ord("-"), size)
    cdef intp start, title, stop
    while dash:
        start = dash - line
        stop = title = after(line, start, "-----begin ") or after(line, start, "-----end ")
        while title and (kinds[line[stop]] & IN_WORD or line[stop] == BLANK):
            stop += 1
        if title and stop - title <= WIDEST_GAP and after(line, stop, "-----"):
            stop = after(line, stop, "-----")
            if after(line, start, "-----begin pgp "):
                stop = after_headers(kinds, line, stop, size)
            memset(line + start, BLANK, stop - start)
        dash = <const uint8_t*>memchr(dash + 1, ord("-"), size - start - 1)


cdef inline intp after_last_line(
    const uint8_t* kinds, const uint8_t* line, intp stop, uint8_t kind
) noexcept nogil:
    """Go past the next run of a kind, unless it is a word."""
    cdef intp start = end_of(kinds, line, stop, BREAK), end = end_of(kinds, line, start, kind)
    return end if end_of(kinds, line, start, LETTER) < end else stop


cdef inline intp end_of_wrapped(
    const uint8_t* kinds, const uint8_t* line, intp stop
) noexcept nogil:
    """Go on over further lines, and then over a short last one and a checksum."""
    cdef intp start = end_of(kinds, line, stop, BREAK), end = end_of(kinds, line, start, BASE64)
    if end - start < SHORTEST_LINE:
        return stop
    while end - start >= SHORTEST_LINE:
        stop, start = end, end_of(kinds, line, end, BREAK)
        end = end_of(kinds, line, start, BASE64)
    return after_last_line(kinds, line, after_last_line(kinds, line, stop, BASE64), BASE64)


cdef inline intp after_name(const uint8_t* kinds, const uint8_t* line, intp start) noexcept nogil:
    """Go past the short words of a path or a key that lead up to the data."""
    cdef intp end = end_of(kinds, line, start, LETTER)
    while end - start < LONG_WORD and kinds[line[end]] & BASE64_SIGN:
        start, end = end + 1, end_of(kinds, line, end + 1, LETTER)
    return start


cdef inline void blank_base64(const uint8_t* kinds, uint8_t* line, intp size) noexcept nogil:
    """Also base32, and hex without spaces."""
    cdef intp stop, start = next_stretch(kinds, line, 1, size, BASE64, SHORTEST_LINE)
    cdef Makeup found
    while start < size:
        stop = end_of_wrapped(kinds, line, end_of(kinds, line, start, BASE64))
        found = Makeup(0, 0, 0)
        add_makeup(kinds, line, start, stop, &found)
        if is_data(stop - start, found) and found.digits + found.letters >= LONG_WORD * found.words:
            if stop - start <= LONGEST_NAME:
                start = after_name(kinds, line, start)
            memset(line + start, BLANK, stop - start)
        start = next_stretch(kinds, line, stop, size, BASE64, SHORTEST_LINE)


cdef inline intp next_hex_words(
    const uint8_t* kinds, const uint8_t* line, intp size, intp* stop
) noexcept nogil:
    """From `stop` on, a line's worth or more of hex words of one width. Returns their start, or
    `size`, and moves `stop` to their end."""
    cdef intp start, end, first = 0, width = 0, n_digits = 0
    cdef intp place = next_stretch(kinds, line, stop[0], size, HEX | SIGN, SHORTEST_LINE)
    cdef bint is_hex
    while place < size:
        start = end_of(kinds, line, place, SIGN)
        end = end_of(kinds, line, start, IN_WORD)
        is_hex = NARROWEST_HEX <= end - start <= WIDEST_HEX and not kinds[line[start - 1]] & IN_WORD
        is_hex = is_hex and end_of(kinds, line, start, HEX) == end
        if not is_hex or end - start != width:
            if n_digits >= SHORTEST_LINE:
                break
            first, width, n_digits = start, end - start, 0
        if is_hex:
            n_digits, place, stop[0] = n_digits + width, end, end
        else:
            place = next_stretch(kinds, line, max(end, start + 1), size, HEX | SIGN, SHORTEST_LINE)
            width = 0
    return first if n_digits >= SHORTEST_LINE else size


cdef inline bint is_offset(const uint8_t* kinds, const uint8_t* line, intp start) noexcept nogil:
    cdef intp width = end_of(kinds, line, start, HEX) - start
    return kinds[line[start]] & DIGIT and width >= NARROWEST_OFFSET


cdef inline void blank_margins(
    const uint8_t* kinds, uint8_t* line, intp size, intp first, intp last
) noexcept nogil:
    """Before a dump's digits, an offset. After them its characters, a short line, and its size."""
    cdef intp start = first, stop = end_of_line(line, last, size, WIDEST_GAP)
    while start > 1 and line[start - 1] != NEWLINE and first - start < WIDEST_GAP:
        start -= 1
    if first - start < WIDEST_GAP and is_offset(kinds, line, start):
        memset(line + start, BLANK, first - start)
    for _ in range(2):
        if line[stop] == NEWLINE and is_offset(kinds, line, stop + 1):
            stop = end_of_line(line, stop + 1, size, WIDEST_LINE)
    memset(line + last, BLANK, stop - last)


cdef inline void blank_dumps(const uint8_t* kinds, uint8_t* line, intp size) noexcept nogil:
    cdef intp first, last, n_lines, stop = 1, start = next_hex_words(kinds, line, size, &stop)
    cdef Makeup found
    while start < size:
        first, last, n_lines, found = start, start, 0, Makeup(0, 0, 0)
        while start < size and start - last <= WIDEST_GAP:
            add_makeup(kinds, line, start, stop, &found)
            last, n_lines = stop, n_lines + 1
            start = next_hex_words(kinds, line, size, &stop)
        if is_data(last - first, found):
            if n_lines > 1:
                blank_margins(kinds, line, start, first, last)
            memset(line + first, BLANK, last - first)


cdef inline void blank_full_lines(const uint8_t* kinds, uint8_t* line, intp size) noexcept nogil:
    cdef intp width, n_lines, ahead, stop
    cdef intp start = next_stretch(kinds, line, 1, size, VISIBLE, FULL_LINE)
    cdef Makeup found
    while start < size:
        width, n_lines = end_of(kinds, line, start, VISIBLE) - start, 0
        ahead = stop = start
        while end_of(kinds, line, ahead, VISIBLE) == ahead + width:
            stop, n_lines = ahead + width, n_lines + 1
            ahead = end_of(kinds, line, stop, WHITE)
        if n_lines >= FEWEST_FULL_LINES:
            found = Makeup(0, 0, 0)
            add_makeup(kinds, line, start, stop, &found)
            if is_data(stop - start, found):
                stop = after_last_line(kinds, line, stop, VISIBLE)
                memset(line + start, BLANK, stop - start)
        start = next_stretch(kinds, line, stop, size, VISIBLE, FULL_LINE)


cdef inline void blank_encoded(const uint8_t* kinds, uint8_t* line, intp size) noexcept nogil:
    blank_armour(kinds, line, size)
    blank_base64(kinds, line, size)
    blank_dumps(kinds, line, size)
    blank_full_lines(kinds, line, size)
