// The format is that of section 6.4 of DWARF 5, as the Linux Standard Base adapts it under "Exception
// Frames". Each function has a description (FDE), which points to a part that many share (CIE). Both hold
// instructions for a small machine, whose state after each step is one row of a table.
#include "frames/tables.h"

#include "frames/encoding.h"

#include <string.h>

#if defined(__x86_64__)
enum { STACK_POINTER = 7, FRAME_POINTER = 6, RETURN_ADDRESS = 16 };
#elif defined(__aarch64__)
enum { STACK_POINTER = 31, FRAME_POINTER = 29, RETURN_ADDRESS = 30 };
#endif

// The last three keep an operand in their low six bits.
enum instruction {
    NOTHING = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2 = 0x03,
    ADVANCE_4 = 0x04,
    SAVE_EXTENDED = 0x05,
    RESTORE_EXTENDED = 0x06,
    UNDEFINE = 0x07,
    SAME_VALUE = 0x08,
    IN_REGISTER = 0x09,
    PUSH_ROW = 0x0a,
    POP_ROW = 0x0b,
    SET_TOP = 0x0c,
    SET_TOP_REGISTER = 0x0d,
    SET_TOP_OFFSET = 0x0e,
    SET_TOP_EXPRESSION = 0x0f,
    SAVE_BY_EXPRESSION = 0x10,
    SAVE_SIGNED = 0x11,
    SET_TOP_SIGNED = 0x12,
    SET_TOP_OFFSET_SIGNED = 0x13,
    TOGGLE_SIGNING_WITH_ADDRESS = 0x2c,
    TOGGLE_SIGNING = 0x2d,
    ARGUMENTS_SIZE = 0x2e,
    ADVANCE = 0x40,
    SAVE = 0x80,
    RESTORE = 0xc0,
};

// In expressions.
enum { LOAD = 0x06, FROM_FRAME_POINTER = 0x70 + FRAME_POINTER };

enum { MOST_PUSHED_ROWS = 4 };

struct instructions {
    const uint8_t *at, *end;
};

// A function's description, with its shared part.
struct description {
    uintptr_t start, end, personality;
    int64_t code_unit, data_unit;
    struct instructions shared, own;
};

static struct instructions open_record(const uint8_t *record) {
    size_t length = read_fixed(&record, 4);
    return (struct instructions){record, record + length};
}

// False if the record is a shared part, or has no "z" to give the length of what cannot be understood.
static bool read_description(const uint8_t *record, struct description *description) {
    struct instructions own = open_record(record);
    const uint8_t *link = own.at;
    size_t distance = read_fixed(&own.at, 4);
    if (!distance)
        return false;

    struct instructions shared = open_record(link - distance);
    const char *letters = (const char *)shared.at + 5; // Past its mark and its version.
    if (*letters != 'z')
        return false;
    shared.at = (const uint8_t *)letters + strlen(letters) + 1;
    description->code_unit = read_number(&shared.at, false);
    description->data_unit = read_number(&shared.at, true);
    shared.at++; // The column of the return address.
    int64_t length = read_number(&shared.at, false);
    uint8_t encoding = 0;
    description->personality = 0;
    for (const uint8_t *data = shared.at; *++letters;) {
        uint8_t byte = strchr("LPR", *letters) ? *data++ : 0;
        if (*letters == 'P') {
            uintptr_t address = read_address(&data, byte);
            description->personality = byte & INDIRECT ? *(const uintptr_t *)address : address;
        }
        if (*letters == 'R')
            encoding = byte;
    }
    shared.at += length;

    description->start = read_address(&own.at, encoding);
    description->end = description->start + read_address(&own.at, encoding & ~BASE_BITS);
    length = read_number(&own.at, false);
    own.at += length;
    description->shared = shared;
    description->own = own;
    return true;
}

static bool covers(const uint8_t *record, uintptr_t instruction, struct description *description) {
    return read_description(record, description) && instruction >= description->start &&
           instruction < description->end;
}

static bool scan(const uint8_t *record, uintptr_t instruction, struct description *description) {
    for (struct instructions body; body = open_record(record), body.at != body.end; record = body.end)
        if (covers(record, instruction, description))
            return true;
    return false;
}

static bool find(const struct goro_image *image, uintptr_t instruction, struct description *description) {
    const uint8_t *index = image->table_index;
    if (!index)
        return image->tables && scan(image->tables, instruction, description);
    const uint8_t *at = index + 4; // Past the version and three encodings.
    uintptr_t tables = read_address(&at, index[1]);
    if (index[3] != SORTED_OFFSETS)
        return scan((const uint8_t *)tables, instruction, description); // NOLINT(performance-no-int-to-ptr)

    size_t low = 0, high = read_address(&at, index[2]);
    const struct {
        int32_t function, record;
    } *entries = (const void *)at;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)(index + entries[middle].function) <= instruction)
            low = middle + 1;
        else
            high = middle;
    }
    return low && covers(index + entries[low - 1].record, instruction, description);
}

// Where a register of the caller's is.
struct place {
    enum : uint8_t { UNTOUCHED, FROM_TOP, AT_FRAME_POINTER, ELSEWHERE } kind;
    int32_t offset;
};

struct row {
    enum : uint8_t { TOP_ABOVE_REGISTER, TOP_STORED, TOP_UNKNOWN } top;
    int32_t top_register, top_offset;
    struct place return_address, frame_pointer;
};

struct interpreter {
    const struct description *description;
    uintptr_t start, end; // Of the row. The end is known once an advance has passed the instruction sought.
    struct row row, initial, pushed[MOST_PUSHED_ROWS];
    int depth;
};

static struct place *place_of(struct row *row, int64_t number) {
    return number == RETURN_ADDRESS  ? &row->return_address
           : number == FRAME_POINTER ? &row->frame_pointer
                                     : NULL;
}

static void set_place(struct row *row, int64_t number, struct place place) {
    if (place_of(row, number))
        *place_of(row, number) = place;
}

// gcc, in a frame that it aligns beyond 16 bytes, writes "frame pointer + offset", perhaps with a load after.
// No other expression is understood.
static bool read_expression(const uint8_t **at, bool loads, int32_t *offset) {
    int64_t length = read_number(at, false);
    const uint8_t *operation = *at;
    *at += length;
    if (!length || *operation++ != FROM_FRAME_POINTER)
        return false;
    *offset = (int32_t)read_number(&operation, true);
    return loads ? operation + 1 == *at && *operation == LOAD : operation == *at;
}

// Each of these is false if the instruction is not of its kind.

static bool change_top(struct interpreter *interpreter, uint8_t code, const uint8_t **at) {
    struct row *row = &interpreter->row;
    bool sets_register = code == SET_TOP || code == SET_TOP_SIGNED || code == SET_TOP_REGISTER;
    if (sets_register) {
        row->top = TOP_ABOVE_REGISTER;
        row->top_register = (int32_t)read_number(at, false);
    }
    if (code == SET_TOP || code == SET_TOP_OFFSET)
        row->top_offset = (int32_t)read_number(at, false);
    else if (code == SET_TOP_SIGNED || code == SET_TOP_OFFSET_SIGNED)
        row->top_offset = (int32_t)(read_number(at, true) * interpreter->description->data_unit);
    else if (code == SET_TOP_EXPRESSION)
        row->top = read_expression(at, true, &row->top_offset) ? TOP_STORED : TOP_UNKNOWN;
    else
        return sets_register;
    return true;
}

static bool change_place(struct interpreter *interpreter, uint8_t code, int64_t number, const uint8_t **at) {
    if (code < SAVE)
        number = read_number(at, false);
    struct place place = {ELSEWHERE, 0};
    if (code == SAVE || code == SAVE_EXTENDED || code == SAVE_SIGNED)
        place = (struct place){
            FROM_TOP, (int32_t)(read_number(at, code == SAVE_SIGNED) * interpreter->description->data_unit)};
    else if ((code == RESTORE || code == RESTORE_EXTENDED) && place_of(&interpreter->initial, number))
        place = *place_of(&interpreter->initial, number);
    else if (code == SAME_VALUE)
        place.kind = UNTOUCHED;
    else if (code == IN_REGISTER)
        read_number(at, false);
    else if (code == SAVE_BY_EXPRESSION)
        place.kind =
            read_expression(at, false, &place.offset) && !place.offset ? AT_FRAME_POINTER : ELSEWHERE;
    else if (code != RESTORE && code != RESTORE_EXTENDED && code != UNDEFINE)
        return false;
    set_place(&interpreter->row, number, place);
    return true;
}

// Runs until the row that holds `instruction` is complete. False at an instruction that is not understood.
static bool interpret(struct interpreter *interpreter, struct instructions code, uintptr_t instruction) {
    while (code.at < code.end) {
        uint8_t byte = *code.at++, operand = byte & 0x3f, next = byte & 0xc0 ? byte & 0xc0 : byte;
        if (next == ADVANCE || (next >= ADVANCE_1 && next <= ADVANCE_4)) {
            uint64_t units =
                next == ADVANCE ? operand : read_fixed(&code.at, (size_t)1 << (next - ADVANCE_1));
            uintptr_t end = interpreter->start + units * (uint64_t)interpreter->description->code_unit;
            if (end > instruction) {
                interpreter->end = end;
                return true;
            }
            interpreter->start = end;
        } else if (next == PUSH_ROW && interpreter->depth < MOST_PUSHED_ROWS) {
            interpreter->pushed[interpreter->depth++] = interpreter->row;
        } else if (next == POP_ROW && interpreter->depth > 0) {
            interpreter->row = interpreter->pushed[--interpreter->depth];
        } else if (next == ARGUMENTS_SIZE) {
            read_number(&code.at, false);
        } else if (next != NOTHING && next != TOGGLE_SIGNING && next != TOGGLE_SIGNING_WITH_ADDRESS &&
                   !change_top(interpreter, next, &code.at) &&
                   !change_place(interpreter, next, operand, &code.at)) {
            return false;
        }
    }
    return true;
}

static struct goro_frame_shape shape_of(const struct row *row) {
    struct goro_frame_shape shape = {.size = row->top_offset,
                                     .return_address = row->return_address.offset,
                                     .frame_pointer = row->frame_pointer.offset,
                                     .kind = GORO_FRAME_FOREIGN};
    if (row->return_address.kind != FROM_TOP)
        return shape;
    if (row->top == TOP_STORED && row->frame_pointer.kind == AT_FRAME_POINTER)
        shape.kind = GORO_FRAME_REALIGNED;
    if (row->top != TOP_ABOVE_REGISTER || row->frame_pointer.kind > FROM_TOP)
        return shape;
    if (row->top_register == STACK_POINTER && shape.size > 0)
        shape.kind = GORO_FRAME_FIXED;
    if (row->top_register == FRAME_POINTER)
        shape.kind = GORO_FRAME_POINTED;
    return shape;
}

bool goro_read_frame_rule(const struct goro_image *image, uintptr_t instruction,
                          struct goro_frame_rule *rule) {
    struct description description;
    if (!find(image, instruction, &description))
        return false;
    struct interpreter interpreter = {
        .description = &description, .start = description.start, .end = description.end};
    bool understood = interpret(&interpreter, description.shared, instruction);
    interpreter.initial = interpreter.row;
    understood &= interpret(&interpreter, description.own, instruction);
    *rule = (struct goro_frame_rule){description.start, interpreter.start, interpreter.end,
                                     shape_of(&interpreter.row), description.personality};
    rule->shape.may_clean_up = description.personality != 0;
    if (!understood)
        rule->shape.kind = GORO_FRAME_FOREIGN;
    return true;
}
