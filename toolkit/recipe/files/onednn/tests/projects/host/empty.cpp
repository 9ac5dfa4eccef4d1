// Tests whether the system compiler works, independently of oneDNN.
#include <string>

int main() { return static_cast<int>(std::string().size()); }
