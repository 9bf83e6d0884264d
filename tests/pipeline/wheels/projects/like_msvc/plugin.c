// Nothing refers to this file.
__declspec(dllexport) int has_the_whole_archive(void) { return 1; }
