// libxml2 keeps its error handler and its last error for each thread.
#include "callers.h"

#include <libxml/parser.h>
#include <stdio.h>
#include <string.h>

// Each parse has a document with one mistake, in a tag that no other has.
struct parse {
    char tag[16], text[64];
    size_t offset;
    int errors;
    void (*wait)(void);
};

static void note_error(void *context, xmlError *error) {
    struct parse *parse = context;
    assert_int_equal(error->code, XML_ERR_TAG_NAME_MISMATCH);
    assert_string_equal(error->str1, parse->tag);
    parse->errors++;
}

static void begin(struct parse *parse, int index) {
    snprintf(parse->tag, sizeof parse->tag, "tag%d", index);
    snprintf(parse->text, sizeof parse->text, "<document><%s></wrong></document>", parse->tag);
    xmlSetStructuredErrorFunc(parse, (xmlStructuredErrorFunc)note_error);
}

static void finish(struct parse *parse) {
    assert_int_equal(parse->errors, 1);
    assert_non_null(xmlGetLastError());
    assert_string_equal(xmlGetLastError()->str1, parse->tag);
    xmlResetLastError();
    xmlSetStructuredErrorFunc(NULL, NULL);
}

static int read_late(void *context, char *buffer, int size) {
    struct parse *parse = context;
    if (parse->offset == 0)
        parse->wait();
    go_yield();
    size_t count = strnlen(parse->text + parse->offset, size);
    memcpy(buffer, parse->text + parse->offset, count);
    parse->offset += count;
    return (int)count;
}

// This comes after the error, and before xmlGetLastError.
static int close_late(void *context) {
    (void)context;
    go_sleep(GO_MS / 10);
    return 0;
}

static void read_document(int index, void (*wait)(void)) {
    struct parse parse = {.wait = wait};
    begin(&parse, index);
    assert_null(xmlReadIO(read_late, close_late, &parse, NULL, NULL, 0));
    finish(&parse);
}

static void read_among_others(int index) {
    read_document(index, meet_other_callers);
}

TEST(parses_whose_input_waits_get_their_own_errors) {
    xmlInitParser();
    run_callers(read_among_others);
}

static void start_element_late(void *context, const xmlChar *name, const xmlChar **attributes) {
    (void)attributes;
    struct parse *parse = context;
    if (strcmp((const char *)name, parse->tag) == 0)
        parse->wait();
}

static void parse_events_among_others(int index) {
    struct parse parse = {.wait = meet_other_callers};
    xmlSAXHandler handler = {.startElement = start_element_late};
    begin(&parse, index);
    assert_int_not_equal(xmlSAXUserParseMemory(&handler, &parse, parse.text, (int)strlen(parse.text)), 0);
    finish(&parse);
}

TEST(parses_whose_handlers_wait_get_their_own_errors) {
    xmlInitParser();
    run_callers(parse_events_among_others);
}

static void read_alone(void) {
    read_document(0, wait_and_keep_thread);
}

TEST(a_finished_parse_holds_no_thread, RUN_ONCE) {
    xmlInitParser();
    assert_holds_no_thread_after(read_alone);
}
