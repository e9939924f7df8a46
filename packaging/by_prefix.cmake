# The files that depend on the prefix, which is known only when installing.
file(READ ${CMAKE_CURRENT_LIST_DIR}/systemd/common.in UNIT_COMMON)
foreach(unit keepwatch-keeper@.service keepwatch-relay@.service)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/systemd/${unit}.in
    "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/systemd/system/${unit}" @ONLY NO_SOURCE_PERMISSIONS)
endforeach()

set(zsh_folder site-functions)
if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
  set(zsh_folder vendor-completions)
endif()
file(INSTALL ${CMAKE_CURRENT_LIST_DIR}/completions/_keepwatch
  DESTINATION "${CMAKE_INSTALL_PREFIX}/share/zsh/${zsh_folder}")
