/* The KERNAL calls that cc65 and llvm-mos declare alike. */
unsigned char cbm_k_getin(void);
void cbm_k_bsout(unsigned char c);
