# What the builds for every accelerator share.

# Sets `result` to a folder that shows only the named subfolders of `source`. Given the whole of
# /usr/include, a cross compiler would take this machine's C library for the device's.
function(borrow_headers result source)
    set(folder "${CMAKE_BINARY_DIR}/borrowed-headers")
    file(MAKE_DIRECTORY "${folder}")
    foreach(name IN LISTS ARGN)
        if(IS_DIRECTORY "${source}/${name}")
            file(CREATE_LINK "${source}/${name}" "${folder}/${name}" SYMBOLIC)
        endif()
    endforeach()
    set(${result} "${folder}" PARENT_SCOPE)
endfunction()
