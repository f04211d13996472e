goro_add_example(racy_flag MATCH "^42$")
goro_add_example(rare_bugs NO_TEST) # tests/observe explores it
