// Input that is made to take a reader's stack, memory or time, and what else fuzzing has found.
#include "Emulator/Harness.h"
#include "ExpectThrows.h"
#include "Fuzz/Inputs.h"
#include "ISA/CodeObject.h"
#include "ISA/TestKernel.h"
#include "flyc/Error.h"

#include <elf.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

namespace flyc::fuzz {
namespace {

using testing::HasSubstr;

const std::string accepted = "accepted";

/// The message that a reader refuses `input` with, or `accepted`.
std::string answerOf(std::string_view reader, const std::string &input) {
  try {
    std::ranges::find(readers(), reader, &Reader::name)->read(input);
  } catch (const Error &error) {
    return error.what();
  }
  return accepted;
}

/// For gfx950.
std::string answerTo(std::string_view reader, const std::string &text) {
  return answerOf(reader, withChoice(1, text));
}

/// In `text`, {0} stands for 1 to `count` in turn, and {1} for the number before.
std::string numbered(const std::string &text, int count) {
  std::string all;
  for (int i = 1; i <= count; ++i)
    all += fmt::format(fmt::runtime(text), i, i - 1);
  return all;
}

std::string repeated(const std::string &text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i)
    all += text;
  return all;
}

std::string programWith(const std::string &body) {
  return "fly.program @p {\n%one = arith.constant 1 : i32\n%yes = arith.constant true\n"
         "fly.launch @k grid(%one) waves 1 {\nfly.barrier\n" +
         body + "\n}\n}\n";
}

TEST(Limits, BracketsInStringsAndCommentsDoNotCount) {
  const std::string many(300, '(');
  EXPECT_EQ(
      answerTo("dialect", programWith("// " + many + "\nfly.print \"\\\"" + many + "\" [] ()")),
      accepted);
  for (const char *level : {"[\"]\",", "[ // ]\n", "[\"\\\"]\","})
    EXPECT_THAT(answerTo("dialect", "#a = " + repeated(level, 100'000)),
                HasSubstr("brackets nest more than 256 deep"));
  EXPECT_THAT(answerTo("dialect", "#a = [#fly.layout<1 // >, " + many + "\n:1>]"),
              HasSubstr("input.mlir:1: error: a comment within <...>"));
  EXPECT_THAT(answerOf("llvm_ir", "@g = global " + repeated("[1 x ; ]\n", 100'000)),
              HasSubstr("input.ll:257: error: brackets nest more than 256 deep"));
}

TEST(Limits, AnAliasCountsAsWhatItStandsFor) {
  EXPECT_THAT(answerTo("dialect", "!t0 = i32\n" + numbered("!t{0} = () -> (!t{1}, !t{1})\n", 60)),
              HasSubstr("an alias stands for more than 65536 characters"));
  EXPECT_THAT(answerTo("dialect", "#a0 = 1\n" + numbered("#a{0} = [#a{1}]\n", 100'000)),
              HasSubstr("input.mlir:258: error: brackets nest more than 256 deep"));
  const std::string uses = numbered("%c{0} = arith.constant 1 : !t\n", 100);
  EXPECT_EQ(answerTo("dialect", "!t = i32\n" + programWith(uses)), accepted);
}

TEST(Limits, WordsOfDialectText) {
  const std::pair<std::string, std::string> cases[] = {
      {"%x = arith.addi %y#4000000000, %one : i32", "an operation has at most 4096 results"},
      {"%x = arith.constant dense<1> : vector<4xi16777215>", "no integers of 16777215 bits"},
      {"%x = arith.constant " + repeated("9", 257) + " : i32", "longer than 256 characters"},
      {"fly.barrier {a = affine_map<(d) -> (" + repeated("-", 100'000), "compile affine_map"}};
  for (const auto &[text, message] : cases)
    EXPECT_THAT(answerTo("dialect", programWith(text)), HasSubstr(message));
}

TEST(Limits, AViewOfItselfIsNotFollowed) {
  const std::string types = "!v = !fly.view<global, 64xi32>\n";
  const std::string cycle = "%a = fly.permute %b [0] : !v -> !v\n"
                            "%b = fly.permute %a [0] : !v -> !v\n"
                            "fly.scatter automatic %a[%one], %one : !v[i32], i32\n";
  EXPECT_THAT(answerTo("dialect", types + programWith(cycle)),
              HasSubstr("input.mlir:7:6: error: this uses a value before it is defined"));
  EXPECT_THAT(answerTo("dialect", types + "%one = arith.constant 1 : i32\n" + cycle),
              HasSubstr("expected one fly.program and nothing else"));
}

TEST(Limits, AnAlignmentIsNotNegative) {
  EXPECT_THAT(answerTo("dialect",
                       "fly.program @p {\n%n = fly.dim \"n\"\n%a = fly.tensor in \"a\" [%n] "
                       "align -9223372036854775808 : !fly.view<global, ?xf32>\n}"),
              HasSubstr("the alignment must be a power of two"));
}

TEST(Limits, InlineAssembly) {
  const std::pair<std::string, std::string> cases[] = {
      {".rept 4\ns_nop 0\n.endr\n.p2align 4 ; aligned", accepted},
      {".fill 4000000000, 8, 1", "inline assembly cannot use .fill"},
      {"a: \".incbin\" \"missing\"", "inline assembly cannot use .incbin"},
      {". = . + 1000000000", "inline assembly cannot set '.'"},
      {"s_nop 0x8000000000000000 / -1", "LLVM's assembler gave up"},
      {"s_mov_b32 s0, alignto(1, 0)", "LLVM's assembler gave up"},
      {".p2align 1 + 30", ".p2align takes a plain number up to 8"},
      {repeated(".rept 1000\n", 4) + "s_nop 0\n" + repeated(".endr\n", 4), "longer than 1048576"},
      {"s_nop " + repeated("-", 100'000) + "1", "a line of the assembly is longer than 4096"}};
  for (const auto &[text, message] : cases)
    EXPECT_THAT(answerTo("assembly", text), HasSubstr(message));
}

/// A code object whose headers a test changes.
struct Elf {
  template <typename T>
  std::span<T> table(uint64_t offset, size_t count) {
    return {reinterpret_cast<T *>(&bytes[offset]), count};
  }
  Elf64_Ehdr &header() { return table<Elf64_Ehdr>(0, 1)[0]; }
  Elf64_Shdr &section(uint32_t type) {
    const std::span all = table<Elf64_Shdr>(header().e_shoff, header().e_shnum);
    return *std::ranges::find(all, type, &Elf64_Shdr::sh_type);
  }
  /// Appends `contents` as the new bytes of the first section of a type.
  void replace(uint32_t type, const std::string &contents) {
    bytes.resize((bytes.size() + 7) / 8 * 8);
    section(type).sh_offset = bytes.size();
    section(type).sh_size = contents.size();
    bytes += contents;
  }

  std::string bytes;
};

Elf kernelWith(const std::string &body) {
  return {asText(isa::test::makeKernel(isa::Arch::Gfx950, body))};
}

TEST(Limits, PartsOfACodeObjectCannotShareTheirBytes) {
  Elf sections{asText(compileSample("assembly-scc", "gfx950").bytes())}, segments = sections;
  Elf notes = sections;
  sections.section(SHT_DYNSYM).sh_offset = 0;
  sections.section(SHT_DYNSYM).sh_size = sections.bytes.size();
  EXPECT_THAT(answerOf("code_object", sections.bytes), HasSubstr("its sections overlap"));

  for (Elf64_Phdr &segment :
       segments.table<Elf64_Phdr>(segments.header().e_phoff, segments.header().e_phnum))
    segment.p_vaddr = 0;
  EXPECT_THAT(answerOf("code_object", segments.bytes), HasSubstr("its segments overlap"));

  notes.replace(SHT_NOTE, std::string(120'000, '\0'));
  std::ranges::fill(notes.table<Elf64_Shdr>(notes.header().e_shoff, notes.header().e_shnum),
                    Elf64_Shdr(notes.section(SHT_NOTE)));
  EXPECT_THAT(answerOf("artifact", notes.bytes), HasSubstr("its notes overlap"));

  Elf names = kernelWith(numbered("s{0}x:;", 1000));
  names.replace(SHT_STRTAB, std::string(100'000, 'a') + '\0');
  EXPECT_THAT(answerOf("code_object", names.bytes), HasSubstr("its names are over 64 times"));
}

TEST(Limits, AnEmptyTableDoesNotLengthenAnImage) {
  Elf elf = kernelWith("");
  elf.header().e_phoff = 1 << 30;
  EXPECT_EQ(isa::CodeObject::imageSize(elf.bytes.data()), elf.bytes.size());
}

TEST(Limits, AVariableLiesWithinItsModule) {
  const emu::test::Kernel kernel = emu::test::Gpu().assemble(
      "s_endpgm; .data; x: .long 0; .set y, x + 0x100000; .globl x, y; .type x,@object;"
      ".type y,@object; .text");
  void *address = nullptr;
  EXPECT_EQ(hipModuleGetGlobal(&address, nullptr, kernel.module, "x"), 0);
  EXPECT_NE(hipModuleGetGlobal(&address, nullptr, kernel.module, "y"), 0);
  EXPECT_THAT(flycEmuLastError(), HasSubstr("the variable 'y' lies outside the code object"));
}

TEST(Limits, ALineTableThatRepeatsALongNameIsIgnored) {
  auto hasLines = [](int files) {
    const std::string table = ".file 0 \"" + std::string(50'000, 'd') + "\" \"k.s\";" +
                              numbered(".file {0} \"{0}.s\";", files) + ".loc 1 2; s_nop 0";
    const auto object = isa::CodeObject::load(asBytes(kernelWith(table).bytes));
    return object.sourceLine(object.kernels()[0].entry).has_value();
  };
  EXPECT_TRUE(hasLines(10));
  EXPECT_FALSE(hasLines(1000));
}

TEST(Limits, TangledControlFlow) {
  // Every branch goes back over half of the others.
  const std::string body =
      repeated("s_cbranch_scc1 4000;", 4000) + repeated("s_cbranch_scc1 -4000;", 4000);
  EXPECT_THAT(answerOf("code_object", kernelWith(body).bytes),
              HasSubstr("'k' has too many paths to analyse"));
  EXPECT_THAT(answerOf("code_object", kernelWith(".fill 100000, 4, 0xbf820000").bytes),
              HasSubstr("'k' has 100001 blocks, and at most 100000"));
}

TEST(Limits, TheSizeOfTextAndOfCode) {
  EXPECT_THAT(answerTo("dialect", std::string((256 << 20) + 1, ' ')),
              HasSubstr("the text is larger than 256 MiB"));
  EXPECT_THAT(answerOf("code_object", kernelWith(".fill 16777216, 4, 0xbf800000").bytes),
              HasSubstr("at most 64 MiB can be analysed"));
}

TEST(Limits, WholeFiles) {
  const std::string path = asFile("sparse.hsaco", "");
  std::filesystem::resize_file(path, (1 << 30) + 1);
  EXPECT_THROWS(Error, Artifact::load(path), "it is larger than 1 GiB");
}

TEST(Limits, SmallerFormats) {
  EXPECT_THAT(answerTo("layout", "(" + repeated("1,", 2048) + "1)"),
              HasSubstr("the text is longer than 4096 characters"));
  const std::string header =
      "{'descr':'<f4','fortran_order':True,'shape':(" + repeated("1,", 65) + ")}";
  EXPECT_THAT(answerOf("npy", withChoice(unsigned(f32), std::string("\x93NUMPY\1\0", 8)) +
                                  char(header.size()) + '\0' + header),
              HasSubstr("it has 65 axes, and NumPy allows 64"));
  EXPECT_THAT(answerOf("journal", "flyc-progress 1\nx |" + numbered(" a{0}=1", 1025) + " |"),
              HasSubstr("progress.txt:2: 1025 settings are given, but the limit is 1024"));
}

} // namespace
} // namespace flyc::fuzz
