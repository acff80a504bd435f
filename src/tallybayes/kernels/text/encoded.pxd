# Find data that is written as text, such as attachments, keys and hex dumps, and blank it out.
#
# A few kilobytes of it hold nearly every triple of their alphabet, so one such text would make
# all others look like its class. A line here is a tokeniser's: in lower case, with single blanks,
# and with zeros after its end. `kinds` has the flags below for each byte.

from libc.stdint cimport uint8_t
from libc.string cimport memset

from ..common.vector cimport intp

cdef enum:
    DIGIT = 1
    LETTER = 2
    # Digits, a to f, and the x of 0x.
    HEX = 4
    # The rest of printable ASCII, with the blank.
    SIGN = 8
    # Printable ASCII but the blank.
    VISIBLE = 16
    # The signs of base64 in both its alphabets.
    BASE64_SIGN = 32
    # What stands between wrapped lines, also in a quoted mail.
    BREAK = 64
    IN_WORD = DIGIT | LETTER
    BASE64 = IN_WORD | BASE64_SIGN

cdef enum:
    BLANK = 32
    # Shorter data may be a name, such as a SHA-256 hash, and has too few triples to do harm.
    SHORTEST_BLOCK = 80
    # No line of wrapped data is shorter, and no line of a dump has fewer digits.
    SHORTEST_LINE = 32
    # Words of base64 have 31 letters and digits on average, and those of paths and URLs about 6.
    LONG_WORD = 12
    # From one byte, to four with 0x.
    NARROWEST_HEX = 2
    WIDEST_HEX = 10
    # A dump's column of characters, and the next line's offset.
    WIDEST_GAP = 40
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


cdef inline intp end_of_wrapped(
    const uint8_t* kinds, const uint8_t* line, intp stop
) noexcept nogil:
    """Go on over further lines, and then over a short last one and a checksum, but no word."""
    cdef intp start = end_of(kinds, line, stop, BREAK), end = end_of(kinds, line, start, BASE64)
    if end - start < SHORTEST_LINE:
        return stop
    while end - start >= SHORTEST_LINE:
        stop, start = end, end_of(kinds, line, end, BREAK)
        end = end_of(kinds, line, start, BASE64)
    for _ in range(2):
        if end_of(kinds, line, start, LETTER) < end:
            stop, start = end, end_of(kinds, line, end, BREAK)
            end = end_of(kinds, line, start, BASE64)
    return stop


cdef inline intp after_name(const uint8_t* kinds, const uint8_t* line, intp start) noexcept nogil:
    """Go past the short words of a path or a key that lead up to the data."""
    cdef intp end = end_of(kinds, line, start, LETTER)
    while end - start < LONG_WORD and kinds[line[end]] & BASE64_SIGN:
        start, end = end + 1, end_of(kinds, line, end + 1, LETTER)
    return start


cdef inline bint blank_base64(const uint8_t* kinds, uint8_t* line, intp size) noexcept nogil:
    """Also base32, and hex without spaces. All three of these return whether they found any."""
    cdef intp stop, start = next_stretch(kinds, line, 1, size, BASE64, SHORTEST_LINE)
    cdef bint has_found = False
    cdef Makeup found
    while start < size:
        stop = end_of_wrapped(kinds, line, end_of(kinds, line, start, BASE64))
        found = Makeup(0, 0, 0)
        add_makeup(kinds, line, start, stop, &found)
        if is_data(stop - start, found) and found.digits + found.letters >= LONG_WORD * found.words:
            start, has_found = after_name(kinds, line, start), True
            memset(line + start, BLANK, stop - start)
        start = next_stretch(kinds, line, stop, size, BASE64, SHORTEST_LINE)
    return has_found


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


cdef inline bint blank_dumps(const uint8_t* kinds, uint8_t* line, intp size) noexcept nogil:
    cdef intp first, last, stop = 1, start = next_hex_words(kinds, line, size, &stop)
    cdef bint has_found = False
    cdef Makeup found
    while start < size:
        first, last, found = start, start, Makeup(0, 0, 0)
        while start < size and start - last <= WIDEST_GAP:
            add_makeup(kinds, line, start, stop, &found)
            last = stop
            start = next_hex_words(kinds, line, size, &stop)
        if is_data(last - first, found):
            memset(line + first, BLANK, last - first)
            has_found = True
    return has_found


cdef inline bint blank_full_lines(const uint8_t* kinds, uint8_t* line, intp size) noexcept nogil:
    cdef intp width, stop, start = next_stretch(kinds, line, 1, size, VISIBLE, FULL_LINE)
    cdef bint has_found = False
    cdef Makeup found
    while start < size:
        stop = end_of(kinds, line, start, VISIBLE)
        width, found = stop - start, Makeup(0, 0, 0)
        while line[stop] == BLANK and end_of(kinds, line, stop + 1, VISIBLE) == stop + 1 + width:
            stop += 1 + width
        if stop - start >= FEWEST_FULL_LINES * width:
            add_makeup(kinds, line, start, stop, &found)
        if is_data(stop - start, found):
            memset(line + start, BLANK, stop - start)
            has_found = True
        start = next_stretch(kinds, line, stop, size, VISIBLE, FULL_LINE)
    return has_found


cdef inline bint blank_encoded(const uint8_t* kinds, uint8_t* line, intp size) noexcept nogil:
    if size < SHORTEST_BLOCK:
        return False
    cdef bint has_found = blank_base64(kinds, line, size)
    has_found |= blank_dumps(kinds, line, size)
    return blank_full_lines(kinds, line, size) or has_found
