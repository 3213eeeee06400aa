include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS troupe)
install(TARGETS troupe_client EXPORT troupe INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/troupe TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/troupe)
install(EXPORT troupe NAMESPACE troupe:: FILE troupe-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(troupe-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/troupe-config-version.cmake DESTINATION ${package_folder})

install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY conf TYPE DOC REGEX "/conf/(data|lake)$" EXCLUDE)

# The binary describes itself, so these cannot fall behind its options.
function(install_manual format folder name)
  set(made ${PROJECT_BINARY_DIR}/manual.${format})
  add_custom_command(TARGET troupe POST_BUILD COMMAND troupe manual ${format} > ${made} BYPRODUCTS ${made})
  install(FILES ${made} DESTINATION ${folder} RENAME ${name})
endfunction()
install_manual(man ${CMAKE_INSTALL_MANDIR}/man1 troupe.1)
install_manual(bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions troupe)
install_manual(zsh ${CMAKE_INSTALL_DATADIR}/zsh/site-functions _troupe)
