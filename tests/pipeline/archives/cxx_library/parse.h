#ifdef __cplusplus
extern "C" {
#endif

/* The number in `text`, or -1 if there is none, or -2 if it is too large. */
int parse(const char* text);
int parse_owner(void);
void parse_call(void (*callback)(void));

#ifdef __cplusplus
}
#endif
