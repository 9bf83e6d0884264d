extern int plugins;
__attribute__((constructor)) static void add_plugin(void) { plugins += 1; }
