# Read at the start of llama.cpp's build (.cargo/config.toml names it). Without this file the build
# gives a runner from the same code and flags, more slowly.

# CMake keeps this file's path, and a build folder can outlive the checkout.
set(kept "${CMAKE_BINARY_DIR}/shorter-build.cmake")
if(NOT CMAKE_CURRENT_LIST_FILE STREQUAL kept)
    configure_file("${CMAKE_CURRENT_LIST_FILE}" "${kept}" COPYONLY)
    set(CMAKE_PROJECT_llama.cpp_INCLUDE "${kept}" CACHE FILEPATH "" FORCE)
endif()

# Of the `common` library the runner calls only the drafting code. The rest, chiefly chat templates and
# an HTTP client, takes as long to compile as the engine.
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

# Much of each file's time goes on the same headers, so they are compiled in batches, as llama.cpp does
# with its models. ggml's kernels stay apart.
function(compile_in_batches)
    foreach(target llama llama-common mtmd)
        get_target_property(sources ${target} SOURCES)
        get_target_property(folder ${target} SOURCE_DIR)
        foreach(source ${sources})
            # The first shares a function's name with another file, and the second holds whole libraries.
            set(apart OFF)
            if(source MATCHES "llama-kv-cache-dsv4|mtmd-helper")
                set(apart ON)
            endif()
            get_filename_component(source ${source} ABSOLUTE BASE_DIR ${folder})
            set_source_files_properties(${source} TARGET_DIRECTORY ${target}
                PROPERTIES SKIP_UNITY_BUILD_INCLUSION ${apart})
        endforeach()
        # The last lets a static library start before those that it links are done.
        set_target_properties(${target} PROPERTIES
            UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16 OPTIMIZE_DEPENDENCIES ON)
    endforeach()
endfunction()

if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.19)
    cmake_language(DEFER CALL keep_only_drafting)
    # Other systems' headers may clash.
    if(CMAKE_SYSTEM_NAME STREQUAL Linux)
        cmake_language(DEFER CALL compile_in_batches)
    endif()
endif()
