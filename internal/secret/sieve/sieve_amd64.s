//go:build !purego

#include "textflag.h"

// func classifyAVX2(text *byte, blocks int, tables *nibbles, token, wide, mark *byte)
TEXT ·classifyAVX2(SB), NOSPLIT, $0-48
	MOVQ text+0(FP), SI
	MOVQ blocks+8(FP), CX
	MOVQ tables+16(FP), AX
	MOVQ token+24(FP), R8
	MOVQ wide+32(FP), R9
	MOVQ mark+40(FP), R10

	VBROADCASTI128 0(AX), Y8   // low
	VBROADCASTI128 16(AX), Y9  // high
	VBROADCASTI128 32(AX), Y10 // first
	VBROADCASTI128 48(AX), Y11 // second
	MOVL           $15, AX
	VMOVD          AX, X12
	VPBROADCASTB   X12, Y12
	VPXOR          Y13, Y13, Y13
	XORQ           DI, DI

block:
	PREFETCHT0 1024(SI)
	VMOVDQU    (SI), Y0
	VPAND      Y12, Y0, Y1 // low nibbles
	VPSRLW     $4, Y0, Y2
	VPAND      Y12, Y2, Y2 // high nibbles

	VPSHUFB   Y1, Y8, Y3
	VPSHUFB   Y2, Y9, Y2
	VPAND     Y3, Y2, Y2
	VPCMPEQB  Y13, Y2, Y2
	VPMOVMSKB Y2, AX
	NOTL      AX
	MOVL      AX, (R8)(DI*4)

	VPCMPEQB  1(SI), Y13, Y3
	VPMOVMSKB Y3, BX
	ANDL      AX, BX
	MOVL      BX, (R9)(DI*4)

	VPSHUFB   Y1, Y10, Y4
	VPSHUFB   Y1, Y11, Y5
	VPCMPEQB  Y0, Y4, Y4
	VPCMPEQB  2(SI), Y5, Y5
	VPAND     Y4, Y5, Y4
	VPMOVMSKB Y4, DX
	MOVL      DX, (R10)(DI*4)

	ADDQ $32, SI
	INCQ DI
	CMPQ DI, CX
	JB   block

	VZEROUPPER
	RET
