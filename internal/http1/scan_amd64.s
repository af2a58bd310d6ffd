#include "go_asm.h"
#include "textflag.h"

// A byte is part of a token if the entries for its two nibbles share a bit. Each bit
// stands for one high nibble, from 2 to 7. Bytes beyond ASCII have none.
DATA lowNibbles<>+0(SB)/8, $0x3f3f3f3f3f3e3f3a
DATA lowNibbles<>+8(SB)/8, $0x1c3d1534153d3e3e
GLOBL lowNibbles<>(SB), RODATA|NOPTR, $16

DATA highNibbles<>+0(SB)/8, $0x2010080402010000
DATA highNibbles<>+8(SB)/8, $0
GLOBL highNibbles<>(SB), RODATA|NOPTR, $16

DATA constants<>+0(SB)/1, $0x0f
DATA constants<>+1(SB)/1, $0x01
DATA constants<>+2(SB)/1, $0x21
GLOBL constants<>(SB), RODATA|NOPTR, $3

// NOT_PRINTABLE sets a bit of AX for each byte of Y0 that is outside 0x20 to 0x7e. With
// one added, those are the bytes that are less than 0x21 as signed numbers.
#define NOT_PRINTABLE \
	VPADDB    Y0, Y7, Y0; \
	VPCMPGTB  Y0, Y8, Y0; \
	VPMOVMSKB Y0, AX

// IF_NOT jumps to label unless eight bytes, in any case, are those of lower.
#define IF_NOT(bytes, lower, label) \
	MOVQ $0x2020202020202020, R14; \
	ORQ  bytes, R14;               \
	MOVQ lower, CX;                \
	CMPQ R14, CX;                  \
	JNE  label

// func plainFields(in []byte, start int, list *[]fields.Field, found *scan) (end int)
//
// SI in     R8 the last offset that a CRLF may have    R9 the last offset that a load may have
// R10 found    DI the next field    R11 the end of its capacity
// BX the line's start    CX the length of its name    DX its CR, or how far that has been sought
TEXT ·plainFields(SB), NOSPLIT, $0-56
	CMPB ·hasAVX2(SB), $0
	JEQ  portable

	LEAQ ·controlInitials(SB), R12
	MOVQ found+40(FP), R10

	VPXOR   X9, X9, X9 // all of Y9
	VMOVDQU X9, scanResult_host(R10)     // and length
	MOVQ    $0, scanResult_controls(R10) // and the flags

	MOVQ in_base+0(FP), SI
	MOVQ in_len+8(FP), R8
	SUBQ $2, R8
	MOVQ in_cap+16(FP), R9
	MOVQ start+24(FP), BX
	MOVQ list+32(FP), AX
	MOVQ 8(AX), DI
	MOVQ 16(AX), R11
	SHLQ $4, DI
	SHLQ $4, R11
	ADDQ (AX), DI
	ADDQ (AX), R11
	CMPQ DI, R11
	JEQ  done

	SUBQ    $32, R9
	CMPQ    R9, R8
	CMOVQGT R8, R9
	MOVQ    BX, DX

	VBROADCASTI128 lowNibbles<>(SB), Y4
	VBROADCASTI128 highNibbles<>(SB), Y5
	VPBROADCASTB   constants<>+0(SB), Y6
	VPBROADCASTB   constants<>+1(SB), Y7
	VPBROADCASTB   constants<>+2(SB), Y8

	// The line's end is sought from its start and not from the colon, so that the
	// processor can go on to the next line while it still checks the name.
line:
	CMPQ      BX, R9
	JGT       done
	VMOVDQU   (SI)(BX*1), Y0
	VPSHUFB   Y0, Y4, Y1
	VPSRLW    $4, Y0, Y2
	VPAND     Y2, Y6, Y2
	VPSHUFB   Y2, Y5, Y2
	VPAND     Y1, Y2, Y1
	VPCMPEQB  Y1, Y9, Y1
	VPMOVMSKB Y1, CX
	TZCNTL    CX, CX
	JLS       done // the name is empty, or has 32 bytes or more

	NOT_PRINTABLE
	TZCNTL AX, AX
	JCC    lineEnd

longLine:
	ADDQ    $32, DX
	CMPQ    DX, R9
	JGT     done
	VMOVDQU (SI)(DX*1), Y0
	NOT_PRINTABLE
	TZCNTL  AX, AX
	JCS     longLine

	// The colon is at the CR at the latest, so this bound covers the loads below.
lineEnd:
	ADDQ AX, DX
	CMPQ DX, R8
	JGT  done
	CMPW (SI)(DX*1), $0x0a0d // CRLF
	JNE  done
	LEAQ 2(BX)(CX*1), AX // the value's start
	CMPW -2(SI)(AX*1), $0x203a // ": "
	JNE  done
	CMPB (SI)(AX*1), $0x20
	JEQ  done
	CMPB -1(SI)(DX*1), $0x20
	JEQ  done

	MOVL BX, 0(DI)
	MOVL AX, 8(DI)
	MOVL DX, 12(DI)
	LEAL -2(AX), R14
	MOVL R14, 4(DI)

	// A token and a printable byte are a given letter or dash if they are so with 0x20 set.
	MOVL (SI)(BX*1), R14
	ORL  $0x20202020, R14
	CMPB R14, (R12)(CX*1)
	JEQ  control

next:
	ADDQ $2, DX
	MOVQ DX, BX
	ADDQ $16, DI
	CMPQ DI, R11
	JNE  line

done:
	CMPQ BX, R8
	JGT  return
	CMPW (SI)(BX*1), $0x0a0d
	SETEQ scanResult_complete(R10)

return:
	VZEROUPPER
	MOVQ list+32(FP), AX
	SUBQ (AX), DI
	SHRQ $4, DI
	MOVQ DI, 8(AX)
	MOVQ BX, end+48(FP)
	RET

control:
	CMPL CX, $4
	JNE  connection
	CMPL R14, $0x74736f68 // "host"
	JNE  counted
	MOVL AX, scanResult_host(R10)
	MOVL DX, (scanResult_host+4)(R10)

	// A HostCache starts with the host and a CR. Those must match up to and with the line's.
	MOVB      $0, scanResult_knowsHost(R10)
	CMPQ      AX, R9
	JGT       counted
	VMOVDQU   scan_hosts(R10), Y0
	VPCMPEQB  (SI)(AX*1), Y0, Y0
	VPMOVMSKB Y0, CX
	NOTL      CX
	TZCNTL    CX, CX
	ADDL      AX, CX
	CMPL      CX, DX
	SETHI     scanResult_knowsHost(R10)

counted:
	INCL scanResult_controls(R10)
	JMP  next

connection:
	CMPL CX, $10
	JNE  length
	LEAQ 10(AX), CX
	CMPQ CX, DX
	JNE  counted
	IF_NOT((SI)(AX*1), $0x696c612d7065656b, counted)  // "keep-ali"
	IF_NOT(2(SI)(AX*1), $0x6576696c612d7065, counted) // "ep-alive"
	JMP  next

length:
	CMPL CX, $14
	JNE  counted
	IF_NOT((SI)(BX*1), $0x2d746e65746e6f63, counted)  // "content-"
	IF_NOT(6(SI)(BX*1), $0x6874676e656c2d74, counted) // "t-length"
	MOVL AX, scanResult_length(R10)
	MOVL DX, (scanResult_length+4)(R10)
	JMP  counted

portable:
	JMP ·plainFieldsGo(SB)
