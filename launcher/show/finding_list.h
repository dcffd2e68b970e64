/* Findings as text and as JSON. */
#pragma once

#include "launcher/show/json.h"
#include "launcher/show/screen.h"
#include "launcher/util/findings.h"

/* Both put the errors first. */
void findings_draw(struct screen *screen, const struct findings *findings);

json_t *findings_json(const struct findings *findings);
