#include <iostream>

#include "../support/tracing.h"

int main(int argc, char** argv) {
    if (!systoll::test::in_test_guest()) {
        std::cerr << "These tests change the whole kernel. Run them with `make test-guest`.\n";
        return 2;
    }
    testing::InitGoogleMock(&argc, argv);
    return RUN_ALL_TESTS();
}
