/* A cmocka group whose state is the default struct policy, with the built-in catalogue. */
#ifndef TESTS_UNIT_DEFAULT_POLICY_H
#define TESTS_UNIT_DEFAULT_POLICY_H

int default_policy_setup(void **state);
int default_policy_teardown(void **state);

#endif
