add_benchmark(net SOURCES net.c LIBRARIES goro::goro)
goro_add_output_test(bench.churn ONCE COMMAND bench_net churn 200 MATCH "^200 [0-9]+$")
goro_add_output_test(bench.copy ONCE COMMAND bench_net copy 8 MATCH "^8388608 [0-9]+$")
