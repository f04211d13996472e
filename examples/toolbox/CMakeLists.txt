find_package(OpenSSL REQUIRED COMPONENTS Crypto)
goro_add_example(checksum LIBRARIES OpenSSL::Crypto NO_TEST)
add_test(NAME example.checksum COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare_with_sha256sum $<TARGET_FILE:example_checksum>)
set_tests_properties(example.checksum PROPERTIES TIMEOUT 120)
