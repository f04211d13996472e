add_executable(goro-explore explore/explore.c)
target_link_libraries(goro-explore PRIVATE goro::static)
if(GORO_INSTALL)
    install(TARGETS goro-explore)
endif()

goro_add_subdirectories(*)
