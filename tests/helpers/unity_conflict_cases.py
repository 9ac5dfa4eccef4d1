"""Pairs of source files that compile separately, and change meaning in one translation unit.

`a.cpp` defines `int a()`, and `b.cpp` defines `int b()`. Both include `shared.hpp`, if it exists.
"""


def create_case(a_source, b_source, **headers):
    header_files = {f"{name}.hpp": text for name, text in headers.items()}
    return {"a.cpp": a_source, "b.cpp": b_source, **header_files}


ONCE = "#pragma once\n"
CASES = {
    "static overload": create_case(
        "static int f(int) { return 1; }\nint a() { return f(0); }",
        "static int f(long) { return 2; }\nint b() { return f(0); }",
    ),
    "static overload whose name a header uses": create_case(
        "static int f(int) { return 1; }\nint a() { return f(0); }",
        "static int f(long) { return 2; }\nint b() { return f(0); }",
        shared=ONCE + "struct holder { int f; };",
    ),
    "static overload declared by macro": create_case(
        "MAKE(int, 1)\nint a() { return made_f(0); }",
        "MAKE(long, 2)\nint b() { return made_f(0); }",
        shared="#define MAKE(type, n) static int made_##f(type) { return n; }",
    ),
    "static template and function pointer": create_case(
        "namespace n { template <typename T, int = (1 > 0)> static int f(T) { return 1; } }\n"
        "int a() { return n::f(0); }",
        "static int two(long) { return 2; }\nstatic int (*f)(long) = two;\n"
        "namespace n { int g() { return f(0); } }\nint b() { return n::g(); }",
    ),
    "overload of header function": create_case(
        "int f(int) { return 1; }\nint a() { return f(0); }",
        "int b() { return f(0); }",
        shared=ONCE + "inline int f(long) { return 2; }",
    ),
    "overload in private header": create_case(
        '#include "own.hpp"\nint a() { return f(0); }',
        "int b() { return f(0); }",
        own=ONCE + "inline int f(int) { return 1; }",
        shared=ONCE + "inline int f(long) { return 2; }",
    ),
    "overload of C library function": create_case(
        "#include <stdlib.h>\nnamespace n { int atoi(const char *) { return 1; } }\n"
        'int a() { return n::atoi(""); }',
        '#include <stdlib.h>\nnamespace n { int g() { return atoi("2"); } }\n'
        "int b() { return n::g(); }",
    ),
    "constant hides constant": create_case(
        "namespace n { constexpr int width = 1; }\nint a() { return n::width; }",
        "namespace n { int g() { return width; } }\nint b() { return n::g(); }",
        shared=ONCE + "constexpr int width = 2;",
    ),
    "enumerator hides constant from member function": create_case(
        "namespace n { enum { first, width }; }\nint a() { return n::width; }",
        "int n::thing::g() { return width; }\nint b() { return n::thing::g(); }",
        shared=ONCE + "constexpr int width = 2;\nnamespace n { struct thing { static int g(); }; }",
    ),
    "macro defined in source": create_case(
        "#define WIDE\nint a() { return 1; }",
        "int b() {\n#ifdef WIDE\nreturn 1;\n#else\nreturn 2;\n#endif\n}",
    ),
    "macro undefined in source": create_case(
        "#undef width\nint a() { return 1; }",
        "int b() {\n#ifdef width\nreturn 2;\n#endif\nreturn 1; }",
        shared=ONCE + "#define width 8",
    ),
    "macro in private header": create_case(
        '#include "own.hpp"\nint a() { return REG; }',
        '#include "other.hpp"\nint b() { return REG; }',
        own=ONCE + "#define REG 1",
        other=ONCE + "#ifndef REG\n#define REG 2\n#endif",
    ),
    "macro in private header matches function name": create_case(
        '#include "own.hpp"\nint a() { return scale(1); }',
        "int b() { return scale(1); }",
        own="#define scale(x) (x)",
        shared=ONCE + "inline int scale(int x) { return 2 * x; }",
    ),
    "function-like macro undefined in private header": create_case(
        '#include "own.hpp"\nint a() { return scale(1); }',
        "int b() { return scale(1); }",
        own=ONCE + "#undef scale",
        shared=ONCE + "inline int scale(int x) { return x; }\n#define scale(x) (2 * x)",
    ),
    "predefined macro undefined in private header": create_case(
        '#include "own.hpp"\nint a() { return 1; }',
        "int b() {\n#ifdef __OPTIMIZE__\nreturn 2;\n#endif\nreturn 1; }",
        own=ONCE + "#undef __OPTIMIZE__",
    ),
    "macro in private header configures system header": create_case(
        '#include "own.hpp"\nint a() { return 1; }',
        "#include <assert.h>\nint b() { int n = 1; assert(++n); return n; }",
        own=ONCE + "#define NDEBUG",
    ),
    "macro configures header": create_case(
        '#define WIDE\n#include "sized.hpp"\nint a() { return size; }',
        '#include "sized.hpp"\nint b() { return size; }',
        sized=ONCE + "#ifdef WIDE\nconst int size = 1;\n#else\nconst int size = 2;\n#endif",
    ),
    "different include order": create_case(
        '#include "own.hpp"\n#include "sized.hpp"\nint a() { return size; }',
        '#include "sized.hpp"\n#include "own.hpp"\nint b() { return size; }',
        own=ONCE + "#define WIDE",
        sized=ONCE + "#ifdef WIDE\nconst int size = 1;\n#else\nconst int size = 2;\n#endif",
    ),
    "two headers with same guard": create_case(
        '#include "own.hpp"\nint a() { return f(0); }',
        '#include "other.hpp"\nint b() { return f(0); }',
        own="#ifndef GUARD\n#define GUARD\nstatic int f(int) { return 1; }\n#endif",
        other="#ifndef GUARD\n#define GUARD\nstatic int f(int) { return 2; }\n#endif",
    ),
    "type in unnamed namespace": create_case(
        "namespace n { namespace { struct cell { char x[1]; }; } }\n"
        "int a() { return sizeof(n::cell); }",
        "namespace n { int g() { return sizeof(cell); } }\nint b() { return n::g(); }",
        shared=ONCE + "struct cell { char x[2]; };",
    ),
    "same type name in unnamed namespaces": create_case(
        "namespace { struct cell { char x[1]; }; }\nint a() { return sizeof(cell); }",
        "namespace { struct cell { char x[2]; }; }\nint b() { return sizeof(cell); }",
    ),
    "typedef hides alias": create_case(
        "namespace n { typedef struct { char x; } cell; }\nint a() { return sizeof(n::cell); }",
        "namespace n { int g() { return sizeof(cell); } }\nint b() { return n::g(); }",
        shared=ONCE + "using cell = short;",
    ),
    "using-directive": create_case(
        "using namespace fast;\nint a() { return f(0); }",
        "int b() { return f(0); }",
        shared=ONCE + "namespace fast { inline int f(int) { return 1; } }\n"
        "inline int f(long) { return 2; }",
    ),
    "using-directive through alias in private header": create_case(
        '#include "own.hpp"\nint a() { return f(0); }',
        "int b() { using namespace slow; return f(0); }",
        own=ONCE + "namespace quick = fast;\nusing namespace quick;",
        shared=ONCE + "namespace fast { inline int f(int) { return 1; } }\n"
        "namespace slow { inline int f(long) { return 2; } }",
    ),
    "using-directive after use in other source": create_case(
        "using namespace fast;\nint a() { return f(0); }",
        "int b() { return f(0); }\nusing namespace fast;",
        shared=ONCE + "namespace fast { inline int f(int) { return 1; } }\n"
        "inline int f(long) { return 2; }",
    ),
    "using-directive for std": create_case(
        "#include <algorithm>\nusing namespace std;\nint a() { return min(1, 5); }",
        "int b() { return min(1, 5); }",
        shared=ONCE + "inline int min(long, long) { return 2; }",
    ),
    "using-declaration": create_case(
        "using fast::f;\nint a() { return f(0); }",
        "int b() { return f(0); }",
        shared=ONCE + "namespace fast { inline int f(int) { return 1; } }\n"
        "inline int f(long) { return 2; }",
    ),
    "namespace hides namespace": create_case(
        "namespace n { namespace sizes { const int width = 1; } }\n"
        "int a() { return n::sizes::width; }",
        "namespace n { int g() { return sizes::width; } }\nint b() { return n::g(); }",
        shared=ONCE + "namespace sizes { const int width = 2; }",
    ),
    "operator overload": create_case(
        "static int operator+(color, color) { return 1; }\nint a() { return red + red; }",
        "int b() { return red + red; }",
        shared=ONCE + "enum color { red = 1 };",
    ),
    "argument-dependent lookup in header template": create_case(
        "namespace n { static int weigh(tag) { return 1; } }\nint a() { return weigh(n::tag()); }",
        "int b() { return call(n::tag()); }",
        shared=ONCE + "namespace n { struct tag {}; }\n"
        "template <typename T> int weigh(T) { return 2; }\n"
        "template <typename T> int call(T value) { return weigh(value); }",
    ),
    "argument-dependent lookup in private header": create_case(
        '#include "own.hpp"\nint a() { return weigh(n::tag()); }',
        "int b() { return call(n::tag()); }",
        own=ONCE + "namespace n { inline int weigh(tag) { return 1; } }",
        shared=ONCE + "namespace n { struct tag {}; }\n"
        "template <typename T> int weigh(T) { return 2; }\n"
        "template <typename T> int call(T value) { return weigh(value); }",
    ),
    "header without guard": create_case(
        "int a() { return one(); }",
        "int b() { return 2 * one(); }",
        shared="static int one() { return 1; }",
    ),
    "specialization": create_case(
        "template <> struct size<int> { enum { value = 1 }; };\n"
        "int a() { return size<int>::value; }",
        "int b() { return size<int>::value; }",
        shared=ONCE + "template <typename> struct size { enum { value = 2 }; };",
    ),
    "member specialization after use": create_case(
        "int a() { return box<int>::size() - 1; }",
        "template <> int box<int>::size() { return 2; }\nint b() { return box<int>::size(); }",
        shared=ONCE + "template <typename> struct box { static int size(); };",
    ),
    "operator found by header template": create_case(
        "static int operator+(color, color) { return 1; }\nint a() { return red + red; }",
        "int b() { return twice(red); }",
        shared=ONCE + "enum color { red = 1 };\n"
        "template <typename T> int twice(T value) { return value + value; }",
    ),
    "static variable in header": create_case(
        "int a() { return ++count; }",
        "int b() { return ++count + 1; }",
        shared=ONCE + "static int count;",
    ),
    "static local in static header function": create_case(
        "int a() { return next(); }",
        "int b() { return next() + 1; }",
        shared=ONCE + "static inline int next() { static int count = 0; return ++count; }",
    ),
    "pragma": create_case(
        "#pragma pack(1)\nint a() { return 1; }",
        "struct cell { char x; short y; };\nint b() { return sizeof(cell) - 2; }",
    ),
    "__COUNTER__": create_case(
        "int a() { return __COUNTER__ + 1; }", "int b() { return __COUNTER__ + 2; }"
    ),
    "static function uses __func__": create_case(
        "static int f(int) { return sizeof(__func__) - 1; }\nint a() { return f(0); }",
        "static int f(long) { return sizeof(__func__); }\nint b() { return f(0); }",
    ),
}
