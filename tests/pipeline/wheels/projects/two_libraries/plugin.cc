// Nothing refers to this file.
extern int plugins;
static int registered = ++plugins;
