/* The members of a JSON object. One that is missing, or of another type, is empty. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

static inline const char *field_text_or(const json_t *object, const char *key, const char *absent) {
    return json_string_value(json_object_get(object, key)) ?: absent;
}

static inline const char *field_text(const json_t *object, const char *key) {
    return field_text_or(object, key, "");
}

static inline json_int_t field_number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline bool field_is_true(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}
