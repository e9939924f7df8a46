# What `make install` and `make deb` put in place.
install(TARGETS keepwatch)
install(FILES keepwatch.1 DESTINATION share/man/man1)
install(FILES completions/keepwatch.bash DESTINATION share/bash-completion/completions
  RENAME keepwatch)
install(FILES completions/keepwatch.fish DESTINATION share/fish/vendor_completions.d)
install(FILES example.env prometheus/alerts.yml prometheus/prometheus.yml
  DESTINATION share/keepwatch)
install(DIRECTORY ../docs ../examples DESTINATION share/doc/keepwatch)
install(FILES ../CHANGELOG.md DESTINATION share/doc/keepwatch)
install(FILES ../profiles/schema.json DESTINATION share/doc/keepwatch/profiles)

install(SCRIPT by_prefix.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The keepwatch project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "keeper and event relay for EVM protocols")
set(CPACK_PACKAGE_DESCRIPTION
  "Sends a protocol's permissionless maintenance calls and announces its events.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, passwd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm
  ${CMAKE_CURRENT_SOURCE_DIR}/debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
