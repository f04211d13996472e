cmake_minimum_required(VERSION 4.4)
project(sieve C)
find_package(goro 0.1 REQUIRED)

add_executable(sieve ../sieve.c)
target_link_libraries(sieve PRIVATE goro::goro)

add_executable(static_sieve ../sieve.c)
target_link_libraries(static_sieve PRIVATE goro::static)
