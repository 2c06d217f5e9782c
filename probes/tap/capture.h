/* Frames from an interface or a file, through libpcap. */
#pragma once

#include "tap/settings.h"

struct capture;

/* Returns NULL if it fails. */
struct capture *capture_open(const struct tap_settings *settings);

/* Gives frames to the watcher until the file ends or a stop is requested, and frees the capture.
 * Returns false, having said why, if the capture broke off. */
MUST_USE bool capture_run(struct capture *capture, struct watcher *watcher);
