// A git.exe that runs this machine's git. Wine's pipes mean nothing to a Linux program, so its
// input and output go through files.
#include <windows.h>

enum { kMostArguments = 256, kBufferBytes = 1 << 16, kFailed = 128 };

LONG __wine_unix_spawnvp(char* const arguments[], int wait);
char* wine_get_unix_file_name(const WCHAR* name);

static char* Utf8(const WCHAR* text) {
  const int bytes = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
  char* converted = LocalAlloc(0, bytes);
  WideCharToMultiByte(CP_UTF8, 0, text, -1, converted, bytes, NULL, NULL);
  return converted;
}

static char* NewFile(WCHAR* name) {
  static WCHAR folder[MAX_PATH];
  if (!GetTempPathW(MAX_PATH, folder) || !GetTempFileNameW(folder, L"git", 0, name)) {
    ExitProcess(kFailed);
  }
  return wine_get_unix_file_name(name);
}

static void Copy(HANDLE from, HANDLE to) {
  static char buffer[kBufferBytes];
  DWORD bytes;
  while (ReadFile(from, buffer, sizeof buffer, &bytes, NULL) && bytes) {
    WriteFile(to, buffer, bytes, &bytes, NULL);
  }
}

static void PassOn(const WCHAR* name, DWORD stream) {
  HANDLE file =
      CreateFileW(name, GENERIC_READ, 0, NULL, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE, NULL);
  Copy(file, GetStdHandle(stream));
  CloseHandle(file);
}

void Start(void) {
  static WCHAR output[MAX_PATH], errors[MAX_PATH];
  static char* command[kMostArguments + 5] = {
      "/bin/sh", "-c",
      "errors=$1; shift; exec <\"$0\"; rm \"$0\"; git \"$@\" >\"$0\" 2>\"$errors\""};
  int count;
  WCHAR** words = CommandLineToArgvW(GetCommandLineW(), &count);
  if (count > kMostArguments) ExitProcess(kFailed);
  command[3] = NewFile(output);
  command[4] = NewFile(errors);
  // The input comes in the file that the output will replace.
  HANDLE input = CreateFileW(output, GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, NULL);
  Copy(GetStdHandle(STD_INPUT_HANDLE), input);
  CloseHandle(input);
  for (int i = 1; i < count; ++i) command[4 + i] = Utf8(words[i]);
  const LONG code = __wine_unix_spawnvp(command, TRUE);
  PassOn(output, STD_OUTPUT_HANDLE);
  PassOn(errors, STD_ERROR_HANDLE);
  ExitProcess(code);
}
