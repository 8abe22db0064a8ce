# Read at the start of llama.cpp's build (.cargo/config.toml names it). Of llama.cpp's `common`
# library the runner calls only the drafting code. The rest, chiefly chat templates and an HTTP
# client, takes as long to compile as the engine, so it is left out. Without this file the build
# gives the same runner, more slowly.

# CMake keeps this file's path, and a build folder can outlive the checkout.
set(kept "${CMAKE_BINARY_DIR}/common-library.cmake")
if(NOT CMAKE_CURRENT_LIST_FILE STREQUAL kept)
    configure_file("${CMAKE_CURRENT_LIST_FILE}" "${kept}" COPYONLY)
    set(CMAKE_PROJECT_llama.cpp_INCLUDE "${kept}" CACHE FILEPATH "" FORCE)
endif()

function(keep_only_drafting)
    # speculative.cpp, and every file that it reaches.
    set(sources speculative common fit json log ngram-cache ngram-map ngram-mod reasoning-budget
        sampling trie unicode)
    list(TRANSFORM sources APPEND .cpp)
    set_property(TARGET llama-common PROPERTY SOURCES ${sources})
    foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
        get_target_property(libraries llama-common ${property})
        list(FILTER libraries EXCLUDE REGEX cpp-httplib)
        set_property(TARGET llama-common PROPERTY ${property} ${libraries})
    endforeach()
    set_property(TARGET cpp-httplib PROPERTY EXCLUDE_FROM_ALL ON)
endfunction()

if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.19)
    cmake_language(DEFER CALL keep_only_drafting)
endif()
