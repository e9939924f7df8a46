#include "base/secret.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>

#include "base/text.h"

enum { SECRET_BYTES_MIN = 8, WORD_LETTERS_MAX = 15, NAME_CHARS_MAX = 19 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct arena arena;
static struct text_list secrets;
static struct arena scratch; /* For one registration. */
static struct arena session_arena;
static const char *session;

static void add_exactly(const char *secret, size_t size) {
    if (size < SECRET_BYTES_MIN) return;
    for (size_t i = 0; i < secrets.count; i++) /* Each reload registers them again. */
        if (strlen(secrets.items[i]) == size && memcmp(secrets.items[i], secret, size) == 0) return;
    text_list_add(&arena, &secrets, arena_copy(&arena, secret, size));
}

static char *percent_decoded(const char *text, size_t size) {
    struct buffer out = {.arena = &scratch};
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = 0;
        bool is_escape =
            text[i] == '%' && i + 2 < size &&
            hex_parse_exact(&byte, 1, (char[]){'0', 'x', text[i + 1], text[i + 2], '\0'}) && byte;
        buffer_append(&out, is_escape ? (const char *)&byte : &text[i], 1);
        if (is_escape) i += 2;
    }
    return buffer_text(&out);
}

/* A server may repeat a part of a URL as it was sent, or decoded. */
static void add(const char *secret, size_t size) {
    add_exactly(secret, size);
    const char *decoded = percent_decoded(secret, size);
    if (strlen(decoded) < size) add_exactly(decoded, strlen(decoded));
}

/* "user:password" travels in base64, in the Authorization header. */
static void add_basic_credentials(const char *credentials, size_t size) {
    const char *plain = arena_printf(&scratch, "%s%s", percent_decoded(credentials, size),
                                     memchr(credentials, ':', size) ? "" : ":");
    const char *encoded = base64_text(&scratch, bytes_of_text(plain));
    add_exactly(encoded, strcspn(encoded, "="));
}

/* A name such as "ethereum" or "keepwatch" must stay readable in other text. */
static void add_unless_word(const char *part, size_t size) {
    if (size > WORD_LETTERS_MAX || strspn(part, "abcdefghijklmnopqrstuvwxyz") < size)
        add(part, size);
}

/* Gives where the path starts. */
static const char *add_user(const char *authority) {
    const char *path = authority + strcspn(authority, "/?#");
    const char *user_end = memrchr(authority, '@', (size_t)(path - authority));
    if (user_end) {
        add_basic_credentials(authority, (size_t)(user_end - authority));
        const char *name_end = authority + strcspn(authority, ":@");
        add_unless_word(authority, (size_t)(name_end - authority));
        if (name_end < user_end) add(name_end + 1, (size_t)(user_end - name_end - 1));
    }
    return path;
}

static void add_url(const char *authority) {
    for (const char *separator = add_user(authority); *separator;) {
        size_t size = strcspn(separator + 1, "/?&=#");
        (*separator == '=' ? add : add_unless_word)(separator + 1, size);
        separator += size + 1;
    }
}

void secret_register(const char *secret) {
    pthread_mutex_lock(&mutex);
    const char *scheme_end = strstr(secret, "://");
    if (scheme_end)
        add_url(scheme_end + strlen("://"));
    else
        add(secret, strlen(secret));
    arena_free(&scratch);
    pthread_mutex_unlock(&mutex);
}

void secret_register_user(const char *url) {
    pthread_mutex_lock(&mutex);
    const char *scheme_end = strstr(url, "://");
    if (scheme_end) add_user(scheme_end + strlen("://"));
    arena_free(&scratch);
    pthread_mutex_unlock(&mutex);
}

void secret_register_session(const char *token) {
    pthread_mutex_lock(&mutex);
    arena_reset(&session_arena);
    session = strlen(token) >= SECRET_BYTES_MIN ? arena_strdup(&session_arena, token) : NULL;
    pthread_mutex_unlock(&mutex);
}

static void overwrite(char *text, const char *secret) {
    size_t size = strlen(secret);
    for (char *found = text; (found = strstr(found, secret)); found += size)
        memset(found, '*', size);
}

/* In lower case, and without what a number or a hex string would lose: dashes, 0x, leading zeros.
 */
static const char *essence_of(const char *secret) {
    struct buffer out = {.arena = &scratch};
    secret += strncasecmp(secret, "0x", 2) == 0 ? 2 : 0;
    for (secret += strspn(secret, "0-"); *secret; secret++)
        if (*secret != '-') buffer_char(&out, (char)tolower((unsigned char)*secret));
    return buffer_text(&out);
}

static bool holds(struct buffer lower, const char *hex, const char *secret) {
    const char *essence = essence_of(secret), *plain = text_lower(&scratch, secret);
    const char *forms[] = {plain, essence, hex_text(&scratch, bytes_of_text(secret)) + 2};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strlen(forms[i]) >= SECRET_BYTES_MIN &&
            (memmem(lower.data, lower.size, forms[i], strlen(forms[i])) || strstr(hex, forms[i])))
            return true;
    return false;
}

/* Such as a chain's id or name in RPC_URL, which honest data may well hold. */
static bool is_short_name(const char *secret) {
    size_t size = strspn(secret, "abcdefghijklmnopqrstuvwxyz0123456789-_");
    return size <= NAME_CHARS_MAX && !secret[size];
}

bool secret_is_in(struct bytes data, const char *sent) {
    if (data.size == 0) return false;
    pthread_mutex_lock(&mutex);
    struct buffer lower = {.arena = &scratch};
    for (size_t i = 0; i < data.size; i++) buffer_char(&lower, (char)tolower(data.data[i]));
    const char *hex = hex_text(&scratch, data);
    bool is_found = session && holds(lower, hex, session);
    for (size_t i = 0; i < secrets.count && !is_found; i++)
        is_found = (!is_short_name(secrets.items[i]) || strstr(sent, secrets.items[i])) &&
                   holds(lower, hex, secrets.items[i]);
    arena_free(&scratch);
    pthread_mutex_unlock(&mutex);
    return is_found;
}

void secret_scrub(char *text) {
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < secrets.count; i++) overwrite(text, secrets.items[i]);
    if (session) overwrite(text, session);
    pthread_mutex_unlock(&mutex);
}
