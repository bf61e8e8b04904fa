/* The routes, each in a file of its own. Their context is the struct state. */
#ifndef EXTENDER_HTTP_ROUTES_H
#define EXTENDER_HTTP_ROUTES_H

#include "extender/http/listener.h"

extern const struct route filter_route;
extern const struct route prioritize_route;
extern const struct route bind_route;
extern const struct route preempt_route;
extern const struct route admit_route;
extern const struct route admit_opted_in_route;
extern const struct route healthz_route;
extern const struct route readyz_route;
extern const struct route metrics_route;
extern const struct route page_route;

#endif
