#include "textflag.h"

#define SPLAT(byte, reg) \
	MOVQ       $(byte*0x0101010101010101), AX; \
	MOVQ       AX, reg;                        \
	PUNPCKLQDQ reg, reg

// func plainFields(in []byte, start int, list []fields.Field) (count, end int)
//
// SI in     R8 len(in)    R9 the last offset that a load may have
// DI the next field       R10 count    R11 len(list)
// BX the line's start     CX its colon    DX its CR
TEXT ·plainFields(SB), NOSPLIT, $0-72
	MOVQ in_base+0(FP), SI
	MOVQ in_len+8(FP), R8
	MOVQ in_cap+16(FP), R9
	MOVQ start+24(FP), BX
	MOVQ list_base+32(FP), DI
	MOVQ list_len+40(FP), R11
	XORL R10, R10

	SUBQ    $16, R9
	CMPQ    R9, R8
	CMOVQGT R8, R9

	SPLAT(0x20, X4)
	SPLAT(0x61, X5)  // 'a'
	SPLAT(0x19, X6)  // 'z' - 'a'
	SPLAT(0x30, X7)  // '0'
	SPLAT(0x09, X8)  // '9' - '0'
	SPLAT(0x2d, X9)  // '-'
	SPLAT(0x1f, X10) // the last control character but one
	SPLAT(0x7f, X11)

	// The line's end is sought from its start and not from the colon, so that the
	// processor can go on to the next line while it still checks the name.
line:
	CMPQ R10, R11
	JGE  done
	LEAQ -16(BX), DX

control:
	ADDQ     $16, DX
	CMPQ     DX, R9
	JGT      done
	MOVOU    (SI)(DX*1), X0
	MOVO     X0, X1
	PMINUB   X10, X1
	PCMPEQB  X0, X1
	PCMPEQB  X11, X0
	POR      X1, X0
	PMOVMSKB X0, AX
	TESTL    AX, AX
	JZ       control

	TZCNTL AX, AX // BSF, on a processor that lacks it
	ADDQ   AX, DX
	CMPQ   DX, BX
	JEQ    done
	LEAQ   2(DX), R13 // the next line's start
	CMPQ   R13, R8
	JGT    done
	CMPW   (SI)(DX*1), $0x0a0d // CRLF
	JNE    done
	LEAQ   -16(BX), CX

	// This ends at the CR at the latest, so its loads have been made above. A byte
	// is in a range if, less the range's start, it is its own minimum with the width.
name:
	ADDQ     $16, CX
	MOVOU    (SI)(CX*1), X0
	MOVO     X0, X1
	POR      X4, X1
	PSUBB    X5, X1
	MOVO     X1, X2
	PMINUB   X6, X2
	PCMPEQB  X2, X1 // letters
	MOVO     X0, X2
	PSUBB    X7, X2
	MOVO     X2, X3
	PMINUB   X8, X3
	PCMPEQB  X3, X2 // digits
	PCMPEQB  X9, X0 // dashes
	POR      X1, X0
	POR      X2, X0
	PMOVMSKB X0, AX
	XORL     $0xffff, AX
	JZ       name

	TZCNTL AX, AX
	ADDQ   AX, CX
	CMPQ   CX, BX
	JEQ    done
	CMPW   (SI)(CX*1), $0x203a // ": "
	JNE    done
	LEAQ   2(CX), R12 // the value's start
	CMPB   (SI)(R12*1), $0x20
	JEQ    done
	CMPB   -1(SI)(DX*1), $0x20
	JEQ    done

	MOVL BX, 0(DI)
	MOVL CX, 4(DI)
	MOVL R12, 8(DI)
	MOVL DX, 12(DI)
	ADDQ $16, DI
	INCQ R10
	MOVQ R13, BX
	JMP  line

done:
	MOVQ R10, count+56(FP)
	MOVQ BX, end+64(FP)
	RET
