@echo on
if exist "%RECIPE_DIR%\git-apply\apply.cmake" (cmake -P "%RECIPE_DIR%\git-apply\apply.cmake" || exit /b 1)
cmake -S . -B conda-build -G Ninja %CMAKE_ARGS% -DCMAKE_BUILD_TYPE=Release ^
  -DCMAKE_INSTALL_PREFIX="%LIBRARY_PREFIX%" -DCMAKE_PREFIX_PATH="%LIBRARY_PREFIX%" ^
  -DCMAKE_POLICY_VERSION_MINIMUM=3.5 ^
  -DCMAKE_PROJECT_oneDNN_INCLUDE="%RECIPE_DIR%\cmake\variant.cmake" || exit /b 1
cmake --build conda-build --parallel %CPU_COUNT% || exit /b 1
cmake --install conda-build || exit /b 1
cmake -DPREFIX="%LIBRARY_PREFIX%" -P "%RECIPE_DIR%\cmake\include-roots.cmake" || exit /b 1
python -B "%RECIPE_DIR%\write_metadata.py" conda-build || exit /b 1
