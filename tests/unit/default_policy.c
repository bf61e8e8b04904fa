#include "tests/unit/default_policy.h"

#include "policies/load.h"

int default_policy_setup(void **state)
{
	*state = policy_load(NULL, &(struct buffer){ 0 });
	return *state != NULL ? 0 : -1;
}

int default_policy_teardown(void **state)
{
	policy_free(*state);
	return 0;
}
