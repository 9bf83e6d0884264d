// Has zig accept a cache from another worker: `adopt_cache LIBRARY CACHE MANIFEST...`.
//
// zig_manifests.py says why, and does this for a local cache. Here the dates need not match, since
// Bazel has made sure that both workers were given the same files.
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct __attribute__((packed)) {
  uint64_t size, inode;
  int64_t nanoseconds;
  uint8_t digest[16], flags;
  char path[];
} Entry;

enum { kInLibrary = 1 << 2, kInLocalCache = 2 << 2, kInGlobalCache = 3 << 2 };

static void Refresh(char* at, const char* end, int library, int cache) {
  for (char* last; at + sizeof(Entry) < end; at = last + 1) {
    Entry* entry = (Entry*)at;
    if (!(last = memchr(entry->path, 0, end - entry->path))) return;
    const int is_cached = entry->flags == kInLocalCache || entry->flags == kInGlobalCache;
    const int folder = entry->flags == kInLibrary ? library : is_cached ? cache : -1;
    struct stat now;
    if (folder >= 0 && !fstatat(folder, entry->path, &now, 0) && now.st_size == entry->size) {
      entry->inode = now.st_ino;
      entry->nanoseconds = now.st_mtim.tv_sec * 1000000000LL + now.st_mtim.tv_nsec;
    }
  }
}

int main(int count, char** words) {
  const int library = open(words[1], O_RDONLY), cache = open(words[2], O_RDONLY);
  for (int i = 3; i < count; ++i) {
    const int file = open(words[i], O_RDWR);
    const off_t size = lseek(file, 0, SEEK_END);
    char* manifest = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (manifest != MAP_FAILED) Refresh(manifest, manifest + size, library, cache);
    close(file);
  }
  return 0;
}
