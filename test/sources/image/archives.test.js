import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { folderWith } from '../../support/cli.js';
import { Blobs, digestOf, ELF, link, readImages, tarOf } from '../../support/images.js';

const blobs = new Blobs();
const imageFor = (word, architecture) => blobs.addImage([{ app: ELF }], { config: { Cmd: [word] }, architecture });
const [web, worker, arm] = [await imageFor('web'), await imageFor('worker'), await imageFor('arm', 'arm64')];
const layer = await tarOf({ app: ELF });

/** The files of the format that `docker save` had before version 25. */
function saved(files, Layers = ['one/layer.tar']) {
  const rootfs = { diff_ids: Layers.map(() => digestOf(layer)) };
  const config = JSON.stringify({ os: 'linux', architecture: 'amd64', config: { Cmd: ['saved'] }, rootfs });
  const Config = `${digestOf(config).slice(7)}.json`;
  return { ...files, [Config]: config, 'manifest.json': JSON.stringify([{ Config, RepoTags: ['web:1'], Layers }]) };
}

const asFile = (t, bytes) => join(folderWith(t, { 'image.tar': bytes }), 'image.tar');

/** What each name gives: the image's one word of `Cmd`, or nothing. The causes follow. */
async function outcome(t, names, archives, platform) {
  const { images, unread, unused } = await readImages(t, names, { paths: ['/app'], archives, platform });
  const causes = [...unread, ...unused.map(({ cause }) => cause)].map((text) => text.replace(archives[0].path, 'PATH'));
  return [
    ...images.map((image) => image && image.entryAt('/app').format === 'binary' && image.config.cmd[0]),
    ...causes,
  ];
}

t.test('each format is read as a folder, a tar and a compressed tar', async (t) => {
  for (const [files, expected] of [
    [blobs.layout({ 'docker.io/library/web:1': web }), 'web'],
    [saved({ 'one/layer.tar': layer }), 'saved'],
    [saved({ 'one/layer.tar': gzipSync(layer) }), 'saved'],
    [{ ...saved({ 'one/layer.tar': layer }), ...blobs.layout({ 1: web }) }, 'saved'],
  ]) {
    const tar = await tarOf(files);
    for (const path of [folderWith(t, files), asFile(t, tar), asFile(t, gzipSync(tar))]) {
      t.strictSame(await outcome(t, ['web:1'], [{ path }]), [expected]);
    }
  }
});

t.test('a layer that is saved twice is a link', async (t) => {
  const files = saved({ 'one/layer.tar': layer, 'two/layer.tar': link('../one/layer.tar') }, [
    'one/layer.tar',
    'two/layer.tar',
  ]);
  t.strictSame(await outcome(t, ['web:1'], [{ path: asFile(t, await tarOf(files)) }]), ['saved']);
});

t.test("an archive's own tags say which images it holds", async (t) => {
  const path = folderWith(t, blobs.layout({ 'web:1': web, 'example.org/worker': worker }));
  const names = [
    'docker.io/library/web:1',
    'example.org/worker:latest',
    `web@${web.digest}`,
    'web',
    `web:1@${arm.digest}`,
  ];
  t.strictSame(await outcome(t, names, [{ path }]), ['web', 'worker', 'web', undefined, undefined]);
});

t.test('a NAME stands in for the tags, and one with no tag covers every tag', async (t) => {
  const path = folderWith(t, blobs.layout({ 'web:1': web }));
  const names = ['shop:2', 'docker.io/library/shop:3', '${IMAGE}', 'web:1'];
  t.strictSame(await outcome(t, names, [{ name: 'shop:2', path }]), ['web', undefined, undefined, undefined]);
  t.strictSame(await outcome(t, names, [{ name: 'shop', path }]), ['web', 'web', undefined, undefined]);
  t.strictSame(await outcome(t, names, [{ name: '${IMAGE}', path }]), [undefined, undefined, 'web', undefined]);
  const several = [{ name: 'shop', path: folderWith(t, blobs.layout({ 2: web, 3: worker })) }];
  t.strictSame(await outcome(t, ['shop:3', 'shop:4'], several), [
    'worker',
    undefined,
    'PATH: it holds several images, and none has this name',
  ]);
});

t.test('a platform that an archive lists and does not hold is passed over', async (t) => {
  const files = blobs.layout({ web: blobs.addIndex([{ ...web, digest: digestOf('not saved') }, arm]) });
  const archives = [{ path: folderWith(t, files) }];
  t.strictSame(await outcome(t, ['web'], archives), ['arm']);
  t.strictSame(await outcome(t, ['web'], archives, 'linux/amd64'), [undefined, 'it has no manifest for linux/amd64']);
});

t.test('an archive that gives no image is named with the cause', async (t) => {
  const whole = await tarOf(saved({ 'one/layer.tar': layer }));
  const inLayer = `layer ${digestOf(layer).slice(0, 19)}:`;
  const outside = join(folderWith(t, { 'layer.tar': layer }), 'layer.tar');
  for (const [path, cause, name = 'web:1'] of [
    [
      asFile(t, whole),
      "no container has the image web:1. Write --image-archive NAME=PATH, where NAME is a container's image",
      'web:2',
    ],
    [asFile(t, whole.subarray(0, 700)), 'it is cut short'],
    [asFile(t, 'FROM scratch\n'), 'it is cut short, damaged, or not a tar archive'],
    [asFile(t, ''), 'it lists no image in an index.json or a manifest.json'],
    [asFile(t, layer), 'it lists no image in an index.json or a manifest.json'],
    [
      folderWith(t, { 'manifest.json': '{}' }),
      "its manifest.json is in neither OCI's format nor version 2 of Docker's",
    ],
    [folderWith(t, saved({})), `${inLayer} the archive lacks "one/layer.tar"`],
    [folderWith(t, saved({}, [`../..${outside}`])), `${inLayer} the archive lacks "../..${outside}"`],
    [folderWith(t, saved({ 'one/layer.tar': await tarOf({ app: '' }) })), `${inLayer} it does not match its digest`],
  ]) {
    t.strictSame(await outcome(t, [name], [{ path }]), [undefined, cause]);
  }
});
