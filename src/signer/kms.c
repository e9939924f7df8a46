#include "signer/kms.h"

#include <sodium.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/secret.h"

enum {
    TIMEOUT_MS = 10000,
    REPLY_BYTES_MAX = 64 << 10,
    REQUESTS_AT_ONCE_MAX = 50, /* The client keeps that many connections. */
    FAILED_ROUNDS_MAX = 3,
    RETRY_PAUSE_MS = 200,
    HTTP_OK = 200,
    HTTP_SERVER_ERROR = 500,
    ARN_REGION_FIELD = 3,
    POINT_BYTES = 1 + 2 * WORD_BYTES,
};

/* How the SubjectPublicKeyInfo of every uncompressed point on secp256k1 starts (RFC 5480). */
static const uint8_t KEY_INFO_START[] = {0x30, 0x56, 0x30, 0x10, 0x06, 0x07, 0x2a, 0x86,
                                         0x48, 0xce, 0x3d, 0x02, 0x01, 0x06, 0x05, 0x2b,
                                         0x81, 0x04, 0x00, 0x0a, 0x03, 0x42, 0x00};

static const char RIGHT_KEY[] =
    "the key needs the key spec ECC_SECG_P256K1 and the key usage SIGN_VERIFY";

enum blame { BLAMES_NOTHING, BLAMES_KEY, BLAMES_CREDENTIALS };

static const struct refusal {
    const char *types; /* Parts of the error's type, separated by "|". */
    enum blame blame;
    const char *advice;
} REFUSALS[] = {
    {"NotFound|InvalidArn", BLAMES_KEY, "check KEEPER_KMS_KEY, its region and its account"},
    {"InvalidKeyUsage|UnsupportedOperation", BLAMES_KEY, RIGHT_KEY},
    {"Disabled|InvalidState", BLAMES_NOTHING, "enable the key, or cancel its deletion"},
    {"AccessDenied", BLAMES_NOTHING, "allow kms:GetPublicKey and kms:Sign on the key"},
    {"ExpiredToken", BLAMES_CREDENTIALS,
     "the credentials have expired; a credential_process renews them"},
    {"UnrecognizedClient|InvalidClientTokenId", BLAMES_CREDENTIALS,
     "AWS does not know this access key or session token"},
    {"Signature", BLAMES_CREDENTIALS, "check the secret access key, and this machine's clock"},
    {"Throttling", BLAMES_NOTHING, "raise the account's quota of ECC requests, or lower per_block"},
};

static const char *region_of_arn(struct arena *arena, const char *key) {
    if (!text_starts_with(key, "arn:")) return NULL;
    for (int i = 0; i < ARN_REGION_FIELD && *key; i++) {
        key += strcspn(key, ":");
        key += *key == ':';
    }
    return arena_copy(arena, key, strcspn(key, ":"));
}

static bool find_region(struct kms *kms, struct arena *arena, struct settings *settings,
                        struct error *err) {
    const char *region = region_of_arn(arena, kms->key);
    if ((!region && !settings_text(settings, &region, "AWS_REGION", err)) ||
        (!region && !settings_text(settings, &region, "AWS_DEFAULT_REGION", err)) ||
        (!region && !aws_login_region(&kms->login, arena, &region, err)))
        return false;
    if (!region || !*region)
        return failure(err, ERROR_USAGE, "set AWS_REGION, or give KEEPER_KMS_KEY as an ARN");
    kms->region = text_lower(arena, region);
    /* It becomes part of a host's name. */
    return !kms->region[strspn(kms->region, "abcdefghijklmnopqrstuvwxyz0123456789-")] ||
           failure(err, ERROR_USAGE, "the AWS region is \"%s\"; expected one such as eu-west-1",
                   text_printable(arena, region));
}

static bool find_url(struct kms *kms, struct arena *arena, struct settings *settings,
                     struct error *err) {
    const char *url, *setting = "AWS_ENDPOINT_URL_KMS";
    if (!settings_text(settings, &url, setting, err)) return false;
    if (!url) setting = "AWS_ENDPOINT_URL";
    if (!settings_text(settings, &url, setting, err)) return false;
    const char *domain = text_starts_with(kms->region, "cn-")     ? "amazonaws.com.cn"
                         : text_starts_with(kms->region, "eusc-") ? "amazonaws.eu"
                                                                  : "amazonaws.com";
    kms->url = url ? arena_strdup(arena, url)
                   : arena_printf(arena, "https://kms.%s.%s/", kms->region, domain);
    return url_check(kms->url, setting, "http, https", err);
}

/* A bare id, with or without hyphens, has at most 36 characters. */
static bool check_key_name(const char *key, struct error *err) {
    return text_starts_with(key, "arn:") || text_starts_with(key, "alias/") ||
           (strchr(key, '-') && strlen(key) <= strlen("mrk-") + WORD_BYTES) ||
           failure(err, ERROR_USAGE, "KEEPER_KMS_KEY must be a key's ARN, its id, or alias/NAME");
}

bool kms_open(struct kms *out, struct arena *arena, struct settings *settings, const char *key,
              struct error *err) {
    *out = (struct kms){.key = arena_strdup(arena, key)};
    if (!check_key_name(key, err) || !aws_login_open(&out->login, arena, settings, err) ||
        !find_region(out, arena, settings, err) || !find_url(out, arena, settings, err))
        return false;
    out->http = http_create(NULL, http_ca_file(settings));
    return true;
}

void kms_close(struct kms *kms) {
    if (kms->http) kms->http->destroy(kms->http);
    aws_login_close(&kms->login);
}

/* One operation, for each of `hashes`, or once without. */
struct exchange {
    struct kms *kms;
    struct arena *arena;
    const char *operation;
    const char *answer_member;
    const struct hash *hashes;
    struct bytes *answers; /* Without data until they have come. */
    size_t count;
};

static struct http_request make_request(const struct exchange *exchange, size_t index,
                                        const struct aws_signing *signing) {
    struct arena *arena = exchange->arena;
    struct buffer body = {.arena = arena};
    json_open(&body, NULL, '{');
    json_put_text(&body, "KeyId", exchange->kms->key);
    if (exchange->hashes) {
        json_put_text(&body, "Message",
                      base64_text(arena, BYTES_OF(exchange->hashes[index].bytes)));
        json_put_text(&body, "MessageType", "DIGEST");
        json_put_text(&body, "SigningAlgorithm", "ECDSA_SHA_256");
    }
    json_close(&body, '}');
    struct text_list headers = {0};
    const char *token = exchange->kms->login.credentials.token;
    text_list_add(arena, &headers, "Content-Type: application/x-amz-json-1.1");
    text_list_add(arena, &headers,
                  arena_printf(arena, "X-Amz-Target: TrentService.%s", exchange->operation));
    if (token)
        text_list_add(arena, &headers, arena_printf(arena, "X-Amz-Security-Token: %s", token));
    return (struct http_request){
        "POST",          exchange->kms->url,     headers,       bytes_of_buffer(&body), TIMEOUT_MS,
        REPLY_BYTES_MAX, .safe_to_repeat = true, .aws = signing};
}

static bool decode_base64(struct arena *arena, struct bytes *out, const char *text) {
    size_t size = text ? strlen(text) : 0;
    uint8_t *data = arena_alloc(arena, size + 1);
    if (!text || sodium_base642bin(data, size, text, size, NULL, &size, NULL,
                                   sodium_base64_VARIANT_ORIGINAL) != 0)
        return false;
    *out = (struct bytes){data, size};
    return true;
}

static void explain_refusal(const struct exchange *exchange, const cJSON *reply, const char *type,
                            struct error *err) {
    struct arena *arena = exchange->arena;
    const struct refusal *known = REFUSALS, *end = REFUSALS + COUNT_OF(REFUSALS);
    while (known < end && !text_mentions(type, known->types)) known++;
    enum blame blame = known < end ? known->blame : BLAMES_NOTHING;
    if (blame == BLAMES_CREDENTIALS) aws_login_refused(&exchange->kms->login);
    const char *said = json_text(reply, json_member(reply, "message") ? "message" : "Message");
    char *message = arena_printf(arena, "%s%s%s", type, said ? ": " : "", said ? said : "");
    secret_scrub(message); /* Before it is cut short: AWS quotes the request, token and all. */
    error_set(err, blame == BLAMES_KEY ? ERROR_USAGE : ERROR_FAULT,
              "AWS KMS refused %s in %s%s%s (%s)", exchange->operation, exchange->kms->region,
              known < end ? "; " : "", known < end ? known->advice : "",
              text_printable(arena, message));
}

enum reply { REPLY_TAKEN, REPLY_TRY_AGAIN, REPLY_FAILED };

static enum reply read_reply(const struct exchange *exchange, struct bytes *out,
                             const struct http_response *response, struct error *err) {
    struct arena *arena = exchange->arena;
    if (response->outcome != HTTP_ANSWERED) {
        error_set(err, ERROR_FAULT, "AWS KMS at %s gave no answer: %s",
                  url_origin(arena, exchange->kms->url), response->problem);
        return REPLY_FAILED;
    }
    const cJSON *reply = json_parse(arena, response->body, response->body_size);
    if (response->status == HTTP_OK &&
        decode_base64(arena, out, json_text(reply, exchange->answer_member)))
        return REPLY_TAKEN;
    const char *type = json_text(reply, "__type");
    if (!type) type = http_header(response, "X-Amzn-ErrorType");
    if (type)
        explain_refusal(exchange, reply, type, err);
    else
        error_set(err, ERROR_FAULT, "%s answered %s with HTTP %d, and not as AWS KMS does",
                  url_origin(arena, exchange->kms->url), exchange->operation, response->status);
    return response->status >= HTTP_SERVER_ERROR || (type && text_mentions(type, "Throttling"))
               ? REPLY_TRY_AGAIN
               : REPLY_FAILED;
}

/* Asks for the first answers that are missing, and gives the worst reply. */
static enum reply ask_round(const struct exchange *exchange, size_t *missing, struct error *err) {
    struct kms *kms = exchange->kms;
    const struct aws_credentials *credentials = &kms->login.credentials;
    struct aws_signing signing = {kms->region, "kms", credentials->key_id, credentials->secret};
    struct http_request requests[REQUESTS_AT_ONCE_MAX] = {0};
    struct http_response responses[REQUESTS_AT_ONCE_MAX];
    size_t indexes[REQUESTS_AT_ONCE_MAX], count = 0;
    for (size_t i = 0; i < exchange->count && count < REQUESTS_AT_ONCE_MAX; i++) {
        if (exchange->answers[i].data) continue;
        requests[count] = make_request(exchange, i, &signing);
        indexes[count++] = i;
    }
    kms->http->send(kms->http, exchange->arena, responses, requests, count);
    enum reply worst = REPLY_TAKEN;
    for (size_t i = 0; i < count && worst != REPLY_FAILED; i++) {
        enum reply reply = read_reply(exchange, &exchange->answers[indexes[i]], &responses[i], err);
        *missing -= reply == REPLY_TAKEN;
        if (reply > worst) worst = reply;
    }
    return worst;
}

/* A burst above the quota would never pass if one throttled request failed them all. */
static bool ask(const struct exchange *exchange, struct error *err) {
    if (!aws_login_renew(&exchange->kms->login, err)) return false;
    memset(exchange->answers, 0, exchange->count * sizeof *exchange->answers);
    int64_t failed_rounds = 0;
    for (size_t missing = exchange->count; missing;) {
        size_t before = missing;
        enum reply worst = ask_round(exchange, &missing, err);
        failed_rounds = missing == before ? failed_rounds + 1 : 0;
        if (worst == REPLY_FAILED || failed_rounds > FAILED_ROUNDS_MAX) return false;
        if (worst == REPLY_TRY_AGAIN)
            clock_system()->sleep_ms(clock_system(), RETRY_PAUSE_MS * (1 + failed_rounds));
    }
    aws_login_taken(&exchange->kms->login);
    err->kind = ERROR_NONE;
    return true;
}

bool kms_public_key(struct kms *kms, struct arena *arena, struct bytes *out, struct error *err) {
    struct bytes info;
    if (!ask(&(struct exchange){kms, arena, "GetPublicKey", "PublicKey", NULL, &info, 1}, err))
        return false;
    if (info.size != sizeof KEY_INFO_START + POINT_BYTES ||
        memcmp(info.data, KEY_INFO_START, sizeof KEY_INFO_START) != 0)
        return failure(err, ERROR_USAGE, "KEEPER_KMS_KEY cannot be a wallet: %s", RIGHT_KEY);
    *out = (struct bytes){info.data + sizeof KEY_INFO_START, POINT_BYTES};
    return true;
}

bool kms_sign(struct kms *kms, struct arena *arena, struct bytes *out, const struct hash *hashes,
              size_t count, struct error *err) {
    if (ask(&(struct exchange){kms, arena, "Sign", "Signature", hashes, out, count}, err))
        return true;
    err->kind = ERROR_FAULT; /* It started with these settings, so this may pass. */
    return false;
}
