# Read after each project() of llama.cpp's build.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/accelerator.cmake")

if(ANDROID)
    # The NDK has only the C headers.
    borrow_headers(Vulkan_INCLUDE_DIR "$ENV{VULKAN_SDK}/include" vulkan vk_video)
endif()
# ggml asks for the CMake package of SPIR-V's headers, and then neither links nor uses it.
set(SPIRV-Headers_DIR "${CMAKE_CURRENT_LIST_DIR}")
borrow_headers(SPIRV_INCLUDE_DIR "$ENV{VULKAN_SDK}/include" spirv)

function(finish_vulkan)
    target_include_directories(ggml-vulkan PRIVATE "${SPIRV_INCLUDE_DIR}")
    get_target_property(sources ggml-vulkan SOURCE_DIR)
    set_property(SOURCE "${sources}/ggml-vulkan.cpp" TARGET_DIRECTORY ggml-vulkan APPEND PROPERTY
        COMPILE_OPTIONS "-include${CMAKE_CURRENT_FUNCTION_LIST_DIR}/layer-settings.hpp")
    # For the runner, which says if glslc has left shaders out.
    get_directory_property(shaders DIRECTORY "${sources}" COMPILE_DEFINITIONS)
    file(WRITE "${CMAKE_BINARY_DIR}/vulkan-shaders.txt" "${shaders}")
endfunction()
cmake_language(DEFER CALL finish_vulkan)
