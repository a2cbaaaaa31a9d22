/* What the examples use of the C library. */
int putchar(int c);
int puts(const char* text);
