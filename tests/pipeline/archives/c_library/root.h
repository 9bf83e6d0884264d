double cube_root(double value);
const char* origin(void);
