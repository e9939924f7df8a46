# Writes FILES into OUTPUT as the table that src/base/embedded.h declares.
set(table "")
set(arrays "")
set(index 0)
foreach(path ${FILES})
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char file${index}[] = {${bytes}0};\n")
  string(APPEND table "    {\"${path}\", (const char *)file${index}},\n")
  math(EXPR index "${index} + 1")
endforeach()
file(WRITE ${OUTPUT} "#include \"base/embedded.h\"\n${arrays}"
  "const struct embedded_file embedded_files[] = {\n${table}    {0, 0}};\n")
